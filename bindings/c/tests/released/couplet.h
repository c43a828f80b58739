#ifndef COUPLET_H
#define COUPLET_H 
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifndef __cplusplus
#define COUPLET_OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#endif
#define COUPLET_I8 1
#define COUPLET_I16 2
#define COUPLET_I32 3
#define COUPLET_I64 4
#define COUPLET_U8 5
#define COUPLET_U16 6
#define COUPLET_U32 7
#define COUPLET_U64 8
#define COUPLET_F32 9
#define COUPLET_F64 10
#define COUPLET_OK 0
#define COUPLET_NOT_DUE 1
#define COUPLET_NO_DATA 2
#define COUPLET_WOULD_BLOCK 3
#define COUPLET_ERROR_INVALID -1
#define COUPLET_ERROR_IO -2
#define COUPLET_ERROR_REGISTRATION -3
#define COUPLET_ERROR_MEMORY -4
#define COUPLET_ERROR_TASK_FAILED -5
#define COUPLET_ERROR_DEADLOCK -6
#define COUPLET_ERROR_TIMEOUT -7
#define COUPLET_ERROR_ENDED -8
#define COUPLET_ERROR_STOPPED -9
#define COUPLET_ERROR_CHECKPOINT -10
#define COUPLET_ERROR_INTERNAL -11
#define COUPLET_X 0
#define COUPLET_Y 1
#define COUPLET_LEVEL 2
typedef struct couplet_grid {
  uint64_t id;
} couplet_grid;
typedef struct couplet_shape {
  size_t nx;
  size_t ny;
  size_t levels;
  size_t count;
} couplet_shape;
typedef struct couplet_tile {
  size_t x;
  size_t nx;
  size_t y;
  size_t ny;
  size_t halo_x;
  size_t halo_y;
  const size_t *levels;
  size_t level_count;
  const size_t *cells;
} couplet_tile;
typedef struct couplet_component {
  uint64_t id;
} couplet_component;
typedef struct couplet_info {
  const char *name;
  size_t rank;
  size_t tasks;
  double start_time;
  double end_time;
  const char *restart_dir;
  const char *start_date;
  const char *calendar;
} couplet_info;
typedef struct couplet_offer {
  const char *component;
  struct couplet_grid grid;
  double every;
  int every_months;
  int dtype;
  const char *units;
  double missing;
  bool fraction;
} couplet_offer;
typedef struct couplet_consumer {
  uint64_t id;
} couplet_consumer;
typedef struct couplet_producer {
  uint64_t id;
} couplet_producer;
typedef struct couplet_regridder {
  uint64_t id;
} couplet_regridder;
#ifdef __cplusplus
extern "C" {
#endif
const char *couplet_last_error(void);
int couplet_refuse(const char *message);
const char *couplet_version(void);
int couplet_grid_named(const char *name, struct couplet_grid *grid);
int couplet_grid_lonlat(const double *lon,
                        size_t nx,
                        const double *lat,
                        size_t ny,
                        const double *lon_bounds,
                        const double *lat_bounds,
                        struct couplet_grid *grid);
int couplet_grid_plane(const double *x,
                       size_t nx,
                       const double *y,
                       size_t ny,
                       const double *x_bounds,
                       const double *y_bounds,
                       struct couplet_grid *grid);
int couplet_grid_curvilinear(const double *lon,
                             const double *lat,
                             size_t nx,
                             size_t ny,
                             const double *corner_lon,
                             const double *corner_lat,
                             size_t corner_count,
                             struct couplet_grid *grid);
int couplet_grid_unstructured(const double *lon,
                              const double *lat,
                              size_t count,
                              size_t corners,
                              const double *corner_lon,
                              const double *corner_lat,
                              struct couplet_grid *grid);
int couplet_grid_rotated(const double *rlon,
                         size_t nx,
                         const double *rlat,
                         size_t ny,
                         double pole_lon,
                         double pole_lat,
                         struct couplet_grid *grid);
int couplet_grid_set_angles(struct couplet_grid grid, const double *angles, size_t count);
int couplet_grid_set_levels(struct couplet_grid grid, const double *levels, size_t count);
int couplet_grid_set_bounds(struct couplet_grid grid, int axis, const double *bounds, size_t count);
int couplet_grid_set_period(struct couplet_grid grid, int axis, double period);
int couplet_grid_set_mask(struct couplet_grid grid, const uint8_t *mask, size_t count);
int couplet_grid_shape(struct couplet_grid grid, struct couplet_shape *shape);
int couplet_grid_centres(struct couplet_grid grid, int axis, double *centres, size_t count);
int couplet_grid_bounds(struct couplet_grid grid, int axis, double *bounds, size_t count);
int couplet_grid_mask(struct couplet_grid grid, uint8_t *mask, size_t count);
int couplet_grid_free(struct couplet_grid grid);
int couplet_tile_share(struct couplet_grid grid,
                       size_t rank,
                       size_t tasks,
                       struct couplet_tile *tile);
int couplet_join(const char *name, const char *const *options, struct couplet_component *component);
int couplet_component_info(struct couplet_component component, struct couplet_info *info);
int couplet_discover(struct couplet_component component,
                     const char *field,
                     const char *source,
                     struct couplet_offer *offer);
int couplet_fault(struct couplet_component component, const char *fault);
int couplet_start(struct couplet_component component);
int couplet_wait(struct couplet_component component);
int couplet_poll(struct couplet_component component);
int couplet_checkpoint_due(struct couplet_component component,
                           double time,
                           const char **dir);
int couplet_checkpoint(struct couplet_component component, double time);
int couplet_finish(struct couplet_component component);
int couplet_abandon(struct couplet_component component, const char *reason);
int couplet_consume(struct couplet_component component,
                    const char *name,
                    struct couplet_grid grid,
                    const struct couplet_tile *tile,
                    const char *const *options,
                    struct couplet_consumer *consumer);
int couplet_get(struct couplet_consumer consumer,
                double time,
                int dtype,
                void *values,
                size_t count);
int couplet_try_get(struct couplet_consumer consumer,
                    double time,
                    int dtype,
                    void *values,
                    size_t count);
int couplet_get_with(struct couplet_consumer consumer,
                     double time,
                     int dtype,
                     void *values,
                     size_t count,
                     double *coverage,
                     bool wait);
int couplet_view(struct couplet_consumer consumer, double time, int dtype, const void **values);
int couplet_try_view(struct couplet_consumer consumer, double time, int dtype, const void **values);
int couplet_release(struct couplet_consumer consumer);
int couplet_consumer_shape(struct couplet_consumer consumer, struct couplet_shape *shape);
int couplet_consumer_is_connected(struct couplet_consumer consumer, bool *connected);
int couplet_consumer_dtype(struct couplet_consumer consumer, int *dtype);
int couplet_consumer_next_time(struct couplet_consumer consumer, double *time);
int couplet_consumer_next_window(struct couplet_consumer consumer, double *from, double *until);
int couplet_consumer_close(struct couplet_consumer consumer);
int couplet_produce(struct couplet_component component,
                    const char *name,
                    struct couplet_grid grid,
                    const struct couplet_tile *tile,
                    const char *const *options,
                    struct couplet_producer *producer);
int couplet_send(struct couplet_producer producer,
                 double time,
                 int dtype,
                 const void *values,
                 size_t count);
int couplet_try_send(struct couplet_producer producer,
                     double time,
                     int dtype,
                     const void *values,
                     size_t count);
int couplet_send_with(struct couplet_producer producer,
                      double time,
                      int dtype,
                      const void *values,
                      size_t count,
                      const double *fraction,
                      bool wait);
int couplet_slot(struct couplet_producer producer, double time, int dtype, void **values);
int couplet_slot_with(struct couplet_producer producer,
                      double time,
                      int dtype,
                      void **values,
                      double **fraction,
                      bool wait);
int couplet_commit(struct couplet_producer producer);
int couplet_discard(struct couplet_producer producer);
int couplet_producer_shape(struct couplet_producer producer, struct couplet_shape *shape);
int couplet_producer_slot_shape(struct couplet_producer producer, struct couplet_shape *shape);
int couplet_producer_dtype(struct couplet_producer producer, int *dtype);
int couplet_producer_next_time(struct couplet_producer producer, double *time);
int couplet_producer_close(struct couplet_producer producer);
int couplet_regridder_new(struct couplet_grid source,
                          struct couplet_grid target,
                          const char *const *options,
                          struct couplet_regridder *regridder);
int couplet_regrid(struct couplet_regridder regridder,
                   int source_dtype,
                   const void *source,
                   size_t source_count,
                   int target_dtype,
                   void *target,
                   size_t target_count);
int couplet_regrid_with(struct couplet_regridder regridder,
                        int source_dtype,
                        const void *source,
                        size_t source_count,
                        int target_dtype,
                        void *target,
                        size_t target_count,
                        const double *fraction,
                        double *coverage);
int couplet_regrid_vector(struct couplet_regridder regridder,
                          int dtype,
                          const void *source_east,
                          const void *source_north,
                          size_t source_count,
                          void *target_east,
                          void *target_north,
                          size_t target_count);
int couplet_regridder_free(struct couplet_regridder regridder);
#ifdef __cplusplus
}
#endif
#endif
