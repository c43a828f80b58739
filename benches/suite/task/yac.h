// YAC's C interface. Its Python package holds the whole library but no header, hence these declarations,
// which are those of the version in requirements.txt.

#include <stddef.h>

extern const int YAC_PROLEPTIC_GREGORIAN, YAC_LOCATION_CELL, YAC_LOCATION_CORNER, YAC_TIME_UNIT_SECOND,
    YAC_REDUCTION_TIME_NONE, YAC_REDUCTION_TIME_AVERAGE,
    YAC_CONSERV_FRACAREA, YAC_NNN_AVG, YAC_ACTION_COUPLING;
void yac_cinit(void);
void yac_cdef_calendar(int calendar);
void yac_cdef_datetime(const char *start, const char *end);
void yac_cdef_comp(const char *name, int *component);
void yac_cdef_grid_reg2d(const char *name, int *edges, int *cyclic, double *x, double *y, int *grid);
void yac_cdef_grid_unstruct(const char *name, int corners, int cells, int *counts, double *x, double *y,
                            int *corners_of_cells, int *grid);
void yac_cset_global_index(const int *indices, int location, int grid);
void yac_cdef_points_reg2d(int grid, int *counts, int location, double *x, double *y, int *points);
void yac_cdef_points_unstruct(int grid, int count, int location, double *x, double *y, int *points);
void yac_cdef_mask(int grid, int count, int location, const int *is_valid, int *mask);
void yac_cdef_field(const char *name, int component, int *points, int point_sets, int collection,
                    const char *every, int unit, int *field);
void yac_cdef_field_mask(const char *name, int component, int *points, int *masks, int point_sets,
                         int collection, const char *every, int unit, int *field);
void yac_cget_interp_stack_config(int *stack);
void yac_cadd_interp_stack_config_conservative(int stack, int order, int enforced, int partial,
                                               int normalisation);
void yac_cadd_interp_stack_config_nnn(int stack, int type, size_t count, double furthest, double scale);
void yac_cget_ext_couple_config(int *config);
void yac_cset_ext_couple_config_mapping_side(int config, int on_source);
void yac_cdef_couple_custom(const char *from, const char *from_grid, const char *from_field,
                            const char *to, const char *to_grid, const char *to_field,
                            const char *every, int unit, int reduction, int stack, int from_lag,
                            int to_lag, int config);
void yac_cenddef(void);
void yac_cput(int field, int collection, double ***values, int *action, int *error);
void yac_cget(int field, int collection, double **values, int *action, int *error);
void yac_cfinalize(void);
