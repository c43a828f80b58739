#ifndef COUPLET_DDB_H
#define COUPLET_DDB_H 
#define MCLIamRegistrationBroker MCLIAmRegistrationBroker
#ifdef __cplusplus
extern "C" {
#endif
int MCLMyTid(void);
int MCLSendData(int id, const void *buf, double timeStamp);
int MCLGetData(int id, void *buf, double timeStamp);
void MCLSetTracelevel(int level);
int MCLPoll(void);
void MCLTidyOut(int id);
int MCLIAmRegistrationBroker(const char *runName,
                             double startTime,
                             double endTime,
                             const int *modelTids,
                             int numModels);
int MCLStartMetaRegistration(const int *tid,
                             int numTasks,
                             const char *modelName,
                             int numLon,
                             int numLat,
                             int numVert,
                             const double *lonTicks,
                             const double *latTicks,
                             const double *vertTicks);
int MCLMetaRegister(const char *VarName,
                    int nameLen,
                    int coordType,
                    int dataType,
                    int varType,
                    int numDims,
                    double frequency);
int MCLEndMetaRegistration(void);
int MCLStartRegistration(void);
int MCLRegisterProduce(const char *VarName,
                       int nameLen,
                       int coordType,
                       int dataType,
                       int varType,
                       int numDims,
                       int lon0,
                       int numLon,
                       int lat0,
                       int numLat,
                       int numVert,
                       const double *Vert,
                       double frequency);
int MCLRegisterConsume(const char *VarName,
                       int nameLen,
                       int coordType,
                       int dataType,
                       int varType,
                       int numDims,
                       int lon0,
                       int numLon,
                       int lat0,
                       int numLat,
                       int numVert,
                       const double *Vert,
                       double frequency);
int LILRegisterCoordinates(const char *VarName,
                           int numLon,
                           int numLat,
                           int numVert,
                           const double *lonTicks,
                           const double *latTicks,
                           const double *vertTicks);
int LILRequestInterpolatedData(const char *VarName,
                               int nameLen,
                               int coordToken,
                               int dataType,
                               int varType,
                               int numDims,
                               int lon0,
                               int numLon,
                               int lat0,
                               int numLat,
                               int vert0,
                               int numVert,
                               const double *TickModulii,
                               double frequency);
int LILSetMissingDefault(int id, double value);
int MCLEndRegistration(void);
void StartRegistration(int RB_tid,
                       const int *tid,
                       int numTasks,
                       const char *runName,
                       double startTime,
                       double endTime,
                       int numModels,
                       const char *modelName,
                       const double *wrap);
void RegCoord(const char *coordName,
              const double *lonTicks,
              int numLon,
              const double *latTicks,
              int numLat,
              const double *vertTicks,
              int numVert);
void RegVarProduce(const char *VarName,
                   int numDims,
                   int lon0,
                   int numLon,
                   int lat0,
                   int numLat,
                   int vert0,
                   int numVert,
                   double frequency);
void RegVarConsume(const char *VarName,
                   int numDims,
                   int lon0,
                   int numLon,
                   int lat0,
                   int numLat,
                   int vert0,
                   int numVert,
                   double frequency,
                   double missingValue,
                   const char *coordName);
void EndRegistration(void);
int var_id(const char *VarName);
#ifdef __cplusplus
}
#endif
#endif
