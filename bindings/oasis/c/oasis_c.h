/* The C interface of OASIS3-MCT 5, on Couplet. Link with -loasis.cbind.
 *
 * Each call does what its Fortran namesake does. A fault ends the job, so all return 0. */
#ifndef COUPLET_OASIS_C_H
#define COUPLET_OASIS_C_H

#include <mpi.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Info codes. */
enum {
  OASIS_Ok = 0, OASIS_OK = 0,
  OASIS_Success = 0, OASIS_SUCCESS = 0,
  OASIS_Error = -10, OASIS_ERROR = -10,
  OASIS_NotDef = -2, OASIS_NOTDEF = -2,
  OASIS_Var_Uncpl = -1, OASIS_VAR_UNCPL = -1,
  OASIS_Recvd = 3, OASIS_RECVD = 3,
  OASIS_Sent = 4, OASIS_SENT = 4,
  OASIS_LocTrans = 5, OASIS_LOCTRANS = 5,
  OASIS_ToRest = 6, OASIS_TOREST = 6,
  OASIS_Output = 7, OASIS_OUTPUT = 7,
  OASIS_SentOut = 8, OASIS_SENTOUT = 8,
  OASIS_ToRestOut = 9, OASIS_TORESTOUT = 9,
  OASIS_FromRest = 10, OASIS_FROMREST = 10,
  OASIS_Input = 11, OASIS_INPUT = 11,
  OASIS_RecvOut = 12, OASIS_RECVOUT = 12,
  OASIS_FromRestOut = 13, OASIS_FROMRESTOUT = 13,
  OASIS_Waitgroup = 14, OASIS_WAITGROUP = 14,
};

/* Values of arguments. */
enum {
  OASIS_Real = 4, OASIS_REAL = 4,
  OASIS_Double = 8, OASIS_DOUBLE = 8,
  OASIS_Out = 20, OASIS_OUT = 20,
  OASIS_In = 21, OASIS_IN = 21,
  OASIS_Coupled = 1, OASIS_COUPLED = 1,
  OASIS_Not_Coupled = 0, OASIS_NOT_COUPLED = 0,
  OASIS_Write_Restart = 1, OASIS_WRITE_RESTART = 1,
  OASIS_No_Restart = 0, OASIS_NO_RESTART = 0,
  OASIS_No_Part = -1, OASIS_NO_PART = -1,
  OASIS_No_Gsize = 0, OASIS_NO_GSIZE = 0,
  OASIS_Row_Major = 0, OASIS_ROW_MAJOR = 0,
  OASIS_Col_Major = 1, OASIS_COL_MAJOR = 1,
};
#define OASIS_No_Name ""
#define OASIS_No_Companion "NULL-STRING"

/* The kinds of partition, the places of their numbers in a description, and its lengths. */
enum { OASIS_Serial, OASIS_Apple, OASIS_Box, OASIS_Orange, OASIS_Points };
enum { OASIS_Strategy = 0, OASIS_Segments = 1, OASIS_Npoints = 1, OASIS_Offset = 1, OASIS_Length = 2 };
enum { OASIS_SizeX = 2, OASIS_SizeY = 3, OASIS_LdX = 4 };
enum { OASIS_Serial_Params = 3, OASIS_Apple_Params = 3, OASIS_Box_Params = 5 };
#define OASIS_Orange_Params(segments) (2 + 2 * (segments))
#define OASIS_Points_Params(points) (2 + (points))

/* Ends the job, and names the place, unless a call returns 0. */
#define OASIS_CHECK_ERR(call) \
  do { if ((call) != 0) oasis_c_abort(0, __func__, #call " failed", __FILE__, __LINE__); } while (0)
#define OASIS_CHECK_MPI_ERR(call) OASIS_CHECK_ERR(call)

int oasis_c_init_comp(int *id, const char *name, bool coupled);
int oasis_c_def_partition(int *id, int length, const int *description, int grid_size, const char *name);
int oasis_c_def_var(int *id, const char *name, int partition, int bundle, int direction, int type);
int oasis_c_enddef(void);
int oasis_c_terminate(void);
int oasis_c_abort(int id, const char *routine, const char *message, const char *file, int line);

/* With OASIS_COL_MAJOR, x runs fastest and the bundle slowest. OASIS_ROW_MAJOR is the reverse. */
int oasis_c_put(int id, int time, int nx, int ny, int bundle, int type, int order, const void *field,
                bool write_restart, int *info);
int oasis_c_get(int id, int time, int nx, int ny, int bundle, int type, int order, void *field, int *info);
int oasis_c_put_inquire(int id, int time, int *info);
int oasis_c_get_ncpl(int id, int *count);
int oasis_c_get_freqs(int id, int direction, int count, int *periods);
int oasis_c_set_debug(int level);
int oasis_c_get_debug(int *level);

/* Each takes the cells of a partition, or with OASIS_No_Part the whole grid. x runs fastest. */
int oasis_c_start_grids_writing(void);
int oasis_c_write_grid(const char *grid, int nx, int ny, int local_nx, int local_ny, const double *lon,
                       const double *lat, int partition);
int oasis_c_write_corner(const char *grid, int nx, int ny, int corners, int local_nx, int local_ny,
                         const double *lon, const double *lat, int partition);
int oasis_c_write_mask(const char *grid, int nx, int ny, int local_nx, int local_ny, const int *mask,
                       int partition, const char *companion);
int oasis_c_write_frac(const char *grid, int nx, int ny, int local_nx, int local_ny, const double *fraction,
                       int partition, const char *companion);
int oasis_c_write_area(const char *grid, int nx, int ny, int local_nx, int local_ny, const double *area,
                       int partition);
int oasis_c_write_angle(const char *grid, int nx, int ny, int local_nx, int local_ny, const double *angle,
                        int partition);
int oasis_c_terminate_grids_writing(void);

/* The library takes Fortran's handles of communicators. The calls below convert them. */
int couplet_oasis_c_init_comp_with_comm(int *id, const char *name, bool coupled, MPI_Fint world);
int couplet_oasis_c_get_localcomm(MPI_Fint *comm);
int couplet_oasis_c_create_couplcomm(int colour, MPI_Fint all, MPI_Fint *comm);
int couplet_oasis_c_set_couplcomm(MPI_Fint comm);
int couplet_oasis_c_get_intercomm(MPI_Fint *comm, const char *name);
int couplet_oasis_c_get_intracomm(MPI_Fint *comm, const char *name);
int couplet_oasis_c_get_multi_intracomm(MPI_Fint *comm, int count, char **names, int *roots);

#define COUPLET_OASIS_GIVE_COMM(call) \
  MPI_Fint handle;                    \
  int status = call;                  \
  *comm = MPI_Comm_f2c(handle);       \
  return status

static inline int oasis_c_init_comp_with_comm(int *id, const char *name, bool coupled, MPI_Comm world) {
  return couplet_oasis_c_init_comp_with_comm(id, name, coupled, MPI_Comm_c2f(world));
}
static inline int oasis_c_set_couplcomm(MPI_Comm comm) {
  return couplet_oasis_c_set_couplcomm(MPI_Comm_c2f(comm));
}
static inline int oasis_c_get_localcomm(MPI_Comm *comm) {
  COUPLET_OASIS_GIVE_COMM(couplet_oasis_c_get_localcomm(&handle));
}
static inline int oasis_c_create_couplcomm(int colour, MPI_Comm all, MPI_Comm *comm) {
  COUPLET_OASIS_GIVE_COMM(couplet_oasis_c_create_couplcomm(colour, MPI_Comm_c2f(all), &handle));
}
static inline int oasis_c_get_intercomm(MPI_Comm *comm, const char *name) {
  COUPLET_OASIS_GIVE_COMM(couplet_oasis_c_get_intercomm(&handle, name));
}
static inline int oasis_c_get_intracomm(MPI_Comm *comm, const char *name) {
  COUPLET_OASIS_GIVE_COMM(couplet_oasis_c_get_intracomm(&handle, name));
}
static inline int oasis_c_get_multi_intracomm(MPI_Comm *comm, int count, char **names, int *roots) {
  COUPLET_OASIS_GIVE_COMM(couplet_oasis_c_get_multi_intracomm(&handle, count, names, roots));
}
#undef COUPLET_OASIS_GIVE_COMM

#ifdef __cplusplus
}
#endif
#endif
