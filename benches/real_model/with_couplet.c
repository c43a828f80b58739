// The models, coupled by Couplet. The ocean gives its grid in parts.

#include "model.h"

#include <couplet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static couplet_component component;
static couplet_producer *producers;
static couplet_consumer *consumers;

static int check(int status) {
    if (status >= 0) return status;
    fprintf(stderr, "%s\n", couplet_last_error());
    exit(1);
}

void coupler_join(struct model *model) {
    couplet_info info;
    check(couplet_join("model", NULL, &component));
    check(couplet_component_info(component, &info));
    model->is_ocean = !strcmp(info.name, "ocean");
    model->rank = info.rank;
    model->tasks = info.tasks;
}

void coupler_start(const struct model *model) {
    // The atmosphere sends on all its cells, and gets on those that it takes for sea.
    couplet_grid sent, got;
    couplet_tile band = {.nx = model->nx, .y = model->cells[0] / model->nx, .ny = model->count / model->nx};
    if (model->is_ocean) {
        check(couplet_grid_part(model->nx, model->ny, model->cells, model->count, model->lon, model->lat, 4,
                                model->corner_lon, model->corner_lat, &sent));
        check(couplet_grid_set_mask(sent, model->is_sea, model->count));
        got = sent;
    } else {
        double *lon = allocate(model->nx, sizeof *lon);
        for (size_t x = 0; x < model->nx; x++) lon[x] = x * 360.0 / model->nx;
        check(couplet_grid_lonlat(lon, model->nx, model->row_centres, model->ny, NULL, model->row_edges, &sent));
        check(couplet_grid_lonlat(lon, model->nx, model->row_centres, model->ny, NULL, model->row_edges, &got));
        check(couplet_grid_set_mask(got, model->whole_is_sea, model->nx * model->ny));
        free(lon);
    }
    const couplet_tile *tile = model->is_ocean ? NULL : &band;
    char own = model->is_ocean ? 'o' : 'a', other = model->is_ocean ? 'a' : 'o', name[32], every[32], vector[32];
    sprintf(every, "every=%d", STEPS_PER_MEAN);
    sprintf(vector, "vector=[\"%c1\", \"%c2\"]", other, other);
    producers = allocate(model->fields, sizeof *producers);
    consumers = allocate(model->fields, sizeof *consumers);
    for (int k = 0; k < model->fields; k++) {
        sprintf(name, "%c%d", own, k);
        check(couplet_produce(component, name, sent, tile, COUPLET_OPTIONS("every=1"), &producers[k]));
        sprintf(name, "%c%d", other, k);
        const char *options[] = {every, "time=mean", model->is_ocean ? "fill=none" : "fill=nearest",
                                 k == 0 ? "budget=true" : k < 3 ? vector : NULL, NULL};
        check(couplet_consume(component, name, got, tile, options, &consumers[k]));
    }
    check(couplet_grid_free(sent));
    if (!model->is_ocean) check(couplet_grid_free(got));
    check(couplet_start(component));
}

bool coupler_step(const struct model *model, int step, double *out, double *in) {
    int status = COUPLET_NOT_DUE;
    for (int k = 0; k < model->fields; k++) check(couplet_send(producers[k], step, COUPLET_F64, out, model->count));
    for (int k = 0; k < model->fields; k++) status = check(couplet_get(consumers[k], step, COUPLET_F64, in, model->count));
    return status == COUPLET_OK;
}

void coupler_drain(void) {}

void coupler_finish(void) { check(couplet_finish(component)); }
