/* Runs a model on zeros with the library that `ortmatrix shrink` left in DIR, and prints its first output's start.
 *
 *   cc run_model.c -I DIR/include -L DIR -lonnxruntime -o run_model && LD_LIBRARY_PATH=DIR ./run_model DIR/MODEL.ort
 */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 16, MOST_DIMENSIONS = 8 };
static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (status) {
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
        exit(1);
    }
}

/* For a float or int64 input. Each open dimension gets the size 1. */
static OrtValue *zeros(OrtSession *session, size_t input, OrtAllocator *allocator) {
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor;
    ONNXTensorElementDataType element;
    int64_t shape[MOST_DIMENSIONS];
    size_t rank, count = 1;
    check(ort->SessionGetInputTypeInfo(session, input, &type));
    check(ort->CastTypeInfoToTensorInfo(type, &tensor));
    check(ort->GetTensorElementType(tensor, &element));
    check(ort->GetDimensionsCount(tensor, &rank));
    check(ort->GetDimensions(tensor, shape, MOST_DIMENSIONS));
    for (size_t axis = 0; axis < rank; axis++)
        count *= shape[axis] = shape[axis] < 0 ? 1 : shape[axis];

    OrtValue *value;
    void *data;
    check(ort->CreateTensorAsOrtValue(allocator, shape, rank, element, &value));
    check(ort->GetTensorMutableData(value, &data));
    memset(data, 0, count * (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 ? 8 : 4));
    return value;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return fprintf(stderr, "usage: %s MODEL\n", argv[0]), 2;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv *environment;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtAllocator *allocator;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "run_model", &environment));
    check(ort->CreateSessionOptions(&options));
    check(ort->CreateSession(environment, argv[1], options, &session));
    check(ort->GetAllocatorWithDefaultOptions(&allocator));

    size_t count;
    char *names[MOST_INPUTS], *output_name;
    const OrtValue *inputs[MOST_INPUTS];
    check(ort->SessionGetInputCount(session, &count));
    if (count > MOST_INPUTS)
        return fprintf(stderr, "this example feeds at most %d inputs\n", MOST_INPUTS), 2;
    for (size_t input = 0; input < count; input++) {
        check(ort->SessionGetInputName(session, input, allocator, &names[input]));
        inputs[input] = zeros(session, input, allocator);
    }

    OrtValue *output = NULL;
    float *numbers;
    check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
    check(ort->Run(session, NULL, (const char *const *)names, inputs, count, (const char *const *)&output_name, 1, &output));
    check(ort->GetTensorMutableData(output, (void **)&numbers));
    printf("%s starts with %.6g\n", output_name, numbers[0]);
    ort->ReleaseSession(session);
    return 0;
}
