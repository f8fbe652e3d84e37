/* A device's whole detector. It prints a line whenever the alarm or the microphone's fault changes.
 *
 *   voxcascade export starter --stream -o alarm.onnx
 *   arecord -t raw -f S16_LE -r 16000 | ./alarm alarm.onnx [--measure]
 */
#include <onnxruntime_c_api.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { RATE = 16000, CHUNK = 8000 };
static const char *INPUTS[] = {"audio", "state"}, *OUTPUTS[] = {"next_state", "alarm", "score", "fault"};
static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (!status) return;
    fprintf(stderr, "error: %s\n", ort->GetErrorMessage(status));
    exit(1);
}

static void *data(OrtValue *tensor) {
    void *values;
    check(ort->GetTensorMutableData(tensor, &values));
    return values;
}

static OrtValue *zeros(int64_t length) {
    OrtAllocator *allocator;
    OrtValue *tensor;
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    check(ort->CreateTensorAsOrtValue(allocator, &length, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &tensor));
    memset(data(tensor), 0, length * sizeof(float));
    return tensor;
}

static OrtValue *first_state(OrtSession *session) {
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *shape;
    size_t inputs, length;
    check(ort->SessionGetInputCount(session, &inputs));
    if (inputs != 2) check(ort->CreateStatus(ORT_FAIL, "this model takes no state. Export it with --stream."));
    check(ort->SessionGetInputTypeInfo(session, 1, &type));
    check(ort->CastTypeInfoToTensorInfo(type, &shape));
    check(ort->GetTensorShapeElementCount(shape, &length));
    ort->ReleaseTypeInfo(type);
    return zeros(length);
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    bool measure = argc == 3 && !strcmp(argv[2], "--measure");
    if (argc != 2 + measure) return fputs("usage: alarm MODEL.onnx [--measure] < 16 kHz mono 16-bit PCM\n", stderr), 2;
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    if (!(ort = OrtGetApiBase()->GetApi(ORT_API_VERSION))) return 1;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "alarm", &env));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1));
    check(ort->DisableMemPattern(options)); /* Sizes vary from window to window, so a pattern only costs memory. */
    check(ort->CreateSession(env, argv[1], options, &session));

    OrtValue *state = first_state(session);
    int16_t pcm[CHUNK];
    int64_t heard = 0, told_fault = 0;
    bool told_alarm = false;
    double total_ms = 0, slowest_ms = 0;
    puts("seconds,alarm,score,fault");
    for (size_t count; (count = fread(pcm, sizeof *pcm, CHUNK, stdin));) {
        double began_ms = now_ms();
        OrtValue *in[] = {zeros(count), state}, *out[4] = {0};
        float *audio = data(in[0]);
        for (size_t i = 0; i < count; i++) audio[i] = pcm[i] / 32768.0f;
        check(ort->Run(session, NULL, INPUTS, (const OrtValue *const *)in, 2, OUTPUTS, 4, out));
        double took_ms = now_ms() - began_ms;
        total_ms += took_ms;
        if (took_ms > slowest_ms) slowest_ms = took_ms;
        heard += count;

        state = out[0];
        bool alarm = *(bool *)data(out[1]);
        int64_t fault = *(int64_t *)data(out[3]);
        if (alarm != told_alarm || fault != told_fault) {
            printf("%.1f,%d,%.3f,%d\n", (double)heard / RATE, alarm, *(float *)data(out[2]), (int)fault);
            fflush(stdout);
        }
        told_alarm = alarm;
        told_fault = fault;
        for (int i = 0; i < 2; i++) ort->ReleaseValue(in[i]);
        for (int i = 1; i < 4; i++) ort->ReleaseValue(out[i]);
    }
    struct rusage usage;
    if (measure && heard && !getrusage(RUSAGE_SELF, &usage)) /* Linux counts memory in KiB. */
        fprintf(stderr, "%.3f ms a second of audio; slowest call %.2f ms; peak memory %.1f MB\n",
                total_ms * RATE / heard, slowest_ms, usage.ru_maxrss * 1024 / 1e6);
    return ferror(stdin) != 0;
}
