// Scenarios for the Broker's interface. The argument names one.

#include <couplet_ddb.h>
#include <signal.h>

#include "../../c/tests/check.h"

static const double LON[] = {45, 135, 225, 315}, LAT[] = {-45, 45}, VERT[] = {0.1, 0.2, 0.3};
static const double RING[] = {1, 2, 3, 4, 1, 2, 3, 4}, DEGREES[] = {360, 0, 0};
static const int FIRST[] = {0}, BOTH[] = {0, 1};

static void start_meta(const int *tids, int tasks) {
    CHECK(MCLIamRegistrationBroker("test", 0, 10, FIRST, 1) == 1);
    CHECK(MCLStartMetaRegistration(tids, tasks, "solo", 4, 2, 3, LON, LAT, VERT) == 1);
}

// Registers one model, which produces "a".
static void start(const int *tids, int tasks) {
    if (MCLMyTid() == 0) {
        start_meta(tids, tasks);
        CHECK(MCLMetaRegister("a", 1, 0, 9, 0, 2, 1) == 1 && MCLEndMetaRegistration() == 1);
    }
    CHECK(MCLStartRegistration() == 1);
}

static int produce(void) { return MCLRegisterProduce("a", 1, 0, 9, 0, 2, 1, 4, 1, 2, 0, NULL, 1); }

static int consume(const char *name) {
    return MCLRegisterConsume(name, 99, 0, 9, 0, 2, 1, 4, 1, 2, 0, NULL, 1);
}

// Each type code, on the levels 3 and 1 of which the consumer takes 3, and 2 which nobody sends.
static void types(void) {
    const size_t sizes[] = {1, sizeof(short), sizeof(int), sizeof(long), 1, sizeof(short),
                            sizeof(int), sizeof(long), sizeof(float), sizeof(double)};
    int out[10], in[10], as_double[10];
    start_meta(FIRST, 1);
    for (int type = 0; type < 10; type++) CHECK(MCLMetaRegister("0123456789" + type, 1, 0, type, 1, 3, 1));
    CHECK(MCLEndMetaRegistration() && MCLStartRegistration());
    for (int type = 0; type < 10; type++) {
        const char *name = "0123456789" + type;
        out[type] = MCLRegisterProduce(name, 1, 0, type, 0, 3, 2, 1, 2, 1, 2, (double[]){0.3f, 0.1}, 1);
        in[type] = MCLRegisterConsume(name, 1, 0, type, 0, 3, 2, 1, 2, 1, 1, VERT + 2, 1);
        as_double[type] = MCLRegisterConsume(name, 1, 0, 9, 0, 3, 2, 1, 2, 1, 2, VERT + 1, 1);
    }
    CHECK(LILSetMissingDefault(in[2], 0) < 0 && MCLEndRegistration());
    for (int type = 0; type < 10; type++) {
        double sent[2], got[2] = {0}, converted[2];
        memset(sent, 0x11, sizeof sent);
        memset(sent, 0xC0, sizes[type]);
        CHECK(MCLSendData(out[type], sent, 0) && MCLGetData(in[type], got, 0));
        CHECK(memcmp(got, sent, sizes[type]) == 0 && ((char *)got)[sizes[type]] == 0);
        CHECK(MCLGetData(as_double[type], converted, 0) && isnan(converted[0]));
        CHECK((converted[1] > 0) == (type >= 4 && type < 8));
    }
}

// One variable, read on the sphere, on a plane that wraps and on one that does not.
static void geometry(void) {
    start(FIRST, 1);
    int out = produce(), grid = LILRegisterCoordinates("to", 2, 2, 0, (double[]){0, 180}, (double[]){-10, 50}, NULL);
    const double moduli[][3] = {{360, 0, 0}, {450, 0, 0}, {0, 0, 0}};
    int in[4];
    for (int k = 0; k < 4; k++)
        in[k] = LILRequestInterpolatedData("a", 1, grid, 9, 0, 2, 1, 1, 1, 2, 1, 1, moduli[k % 3], 1);
    CHECK(LILSetMissingDefault(in[3], 14) == 0 && MCLEndRegistration());
    CHECK(MCLSendData(out, (double[]){1, 2, 3, 4, 11, 12, 13, 14}, 0));
    double got[4][2];
    for (int k = 0; k < 4; k++) CHECK(MCLGetData(in[k], got[k], 0));
    // The cells lie from -90 to 90, and from -40 to 20 and on to the north.
    const double degree = atan(1) / 45, south = sin(40 * degree), north = sin(20 * degree);
    NEAR(got[0][0], 2.5 + 10 * north / (north + south));
    NEAR(got[0][1], 12.5);
    NEAR(got[1][0], 1 + 10 / 3.0);
    NEAR(got[2][1], 11);
    NEAR(got[3][1], 11);
}

static void wrapping_plane(void) {
    const double x[] = {1, 2, 3}, y[] = {100, 200};
    StartRegistration(0, FIRST, 1, "test", 0, 1, 1, "solo", (double[]){3, 200, 0});
    RegCoord("supply", x, 3, y, 2, NULL, 0);
    RegCoord("corner", (double[]){3.5, 4.5}, 2, (double[]){250, 350}, 2, NULL, 0);
    RegVarProduce("a", 2, 1, 3, 1, 2, 1, 1, 1);
    RegVarConsume("a", 2, 1, 1, 1, 1, 1, 1, 1, -1, "corner");
    EndRegistration();
    double got;
    CHECK(MCLSendData(var_id("a"), (double[]){1, 2, 4, 8, 16, 32}, 0) && MCLGetData(var_id("a"), &got, 0));
    NEAR(got, (1 + 4 + 8 + 32) / 4.0);
}

// A refused call changes nothing, and the run goes on.
static void misuse(void) {
    double got[8];
    CHECK(MCLMetaRegister("a", 1, 0, 9, 0, 2, 1) == 0);
    CHECK(MCLIAmRegistrationBroker("test", 5, 4, FIRST, 1) == 0);
    CHECK(MCLStartMetaRegistration(BOTH, 2, "solo", 4, 2, 0, LON, LAT, NULL) == 0);
    CHECK(MCLStartMetaRegistration(FIRST, 1, "solo", 4, 2, 0, NULL, LAT, NULL) == 0);
    CHECK(MCLStartMetaRegistration(FIRST, 1, "solo", -4, 2, 0, LON, LAT, NULL) == 0);
    CHECK(produce() < 0);
    start(FIRST, 1);
    CHECK(MCLRegisterProduce("b", 1, 0, 9, 0, 2, 1, 4, 1, 2, 0, NULL, 1) < 0);
    CHECK(MCLRegisterProduce("a", 1, 0, 8, 0, 2, 1, 4, 1, 2, 0, NULL, 1) < 0);
    CHECK(MCLRegisterProduce("a", 1, 0, 10, 0, 2, 1, 4, 1, 2, 0, NULL, 1) < 0);
    CHECK(MCLRegisterProduce("a", 1, 0, 9, 0, 2, 0, 4, 1, 2, 0, NULL, 1) < 0);
    CHECK(MCLRegisterProduce("a", 1, 0, 9, 0, 2, 1, 4, 2, 2, 0, NULL, 1) < 0);
    CHECK(MCLRegisterConsume(NULL, 1, 0, 9, 0, 2, 1, 4, 1, 2, 0, NULL, 1) < 0);
    CHECK(MCLRegisterConsume("a", 1, 0, 9, 0, 2, 1, 4, 1, 2, 0, NULL, 0) < 0);
    CHECK(LILRequestInterpolatedData("a", 1, 7, 9, 0, 2, 1, 4, 1, 2, 1, 1, DEGREES, 1) < 0);
    CHECK(LILSetMissingDefault(99, 0) < 0);
    int out = produce(), in = consume("a");
    CHECK(MCLSendData(out, RING, 0) == 0 && MCLEndRegistration() == 1);
    CHECK(!MCLSendData(in, RING, 0) && !MCLGetData(out, got, 0) && !MCLGetData(-1, got, 0));
    CHECK(!MCLSendData(out, NULL, 0) && !MCLSendData(out, RING, -1) && !MCLSendData(out, RING, NAN));
    CHECK(MCLSendData(out, RING, 0) && MCLGetData(in, got, 0) && got[7] == 4);
}

static void traced(void) {
    MCLTidyOut(7);
    puts("to the file");
    start(FIRST, 1);
    int out = produce();
    MCLSetTracelevel(4);
    CHECK(MCLEndRegistration() && MCLSendData(out, RING, 0));
    MCLSetTracelevel(2);
    CHECK(MCLSendData(out, RING, 0.25));
    MCLSetTracelevel(1);
    CHECK(MCLSendData(out, RING, 0.75));
}

// Task 0 sends, and task 1 is the registration broker and nothing else.
static void lone_broker(void) {
    if (MCLMyTid() == 1) {
        CHECK(MCLIAmRegistrationBroker("test", 0, 1, FIRST, 1));
        return;
    }
    static double lon[3600];
    for (int i = 0; i < 3600; i++) lon[i] = i / 10.0;
    CHECK(MCLStartMetaRegistration(FIRST, 1, "solo", 3600, 2, 0, lon, LAT, NULL));
    CHECK(MCLMetaRegister("a", 1, 0, 9, 0, 2, 1) && MCLEndMetaRegistration() && MCLStartRegistration());
    int out = MCLRegisterProduce("a", 1, 0, 9, 0, 2, 3597, 4, 1, 2, 0, NULL, 1);
    CHECK(MCLEndRegistration() && MCLSendData(out, RING, 0));
    CHECK(MCLSendData(out, (double[]){5, 6, 7, 8, 5, 6, 7, 8}, 1));
}

static void stray(void) { start(FIRST, 1); }

static void twice(void) {
    StartRegistration(0, BOTH, 2, "test", 0, 1, 1, "solo", DEGREES);
    RegCoord("supply", LON, 4, LAT, 2, NULL, 0);
    RegCoord("other", LON, 2, LAT, 2, NULL, 0);
    RegVarProduce("a", 2, 1, 4, MCLMyTid() + 1, 1, 1, 1, 1);
    RegVarConsume("a", 2, 1, 4, 1, 2, 1, 1, 1, 0, "supply");
    if (MCLMyTid() == 1) RegVarConsume("a", 2, 1, 2, 1, 2, 1, 1, 1, 0, "other");
    EndRegistration();
    CHECK(var_id("a") >= 0);
}

// Task 1 leaves at a stage, with a status or by a signal, while task 0 waits for it.
static void leave(int stage, int status) {
#define STAGE(n) if (stage == n && MCLMyTid() == 1) status < 0 ? (void)raise(-status) : exit(status)
    double got[8];
    STAGE(0);
    start(BOTH, 2);
    STAGE(1);
    int id = MCLMyTid() == 1 ? produce() : consume("a");
    CHECK(MCLEndRegistration());
    STAGE(2);
    CHECK(MCLGetData(id, got, 0));
}

int main(int count, char **arguments) {
#define SCENARIO(name) if (count == 2 && !strcmp(arguments[1], #name)) return name(), 0;
    SCENARIO(types) SCENARIO(geometry) SCENARIO(wrapping_plane) SCENARIO(misuse) SCENARIO(traced)
    SCENARIO(lone_broker) SCENARIO(stray) SCENARIO(twice)
    if (count == 4) return leave(atoi(arguments[2]), atoi(arguments[3])), 0;
    return 2;
}
