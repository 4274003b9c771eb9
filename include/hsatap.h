/* The plugin API of hsatap, for C11 and C++17. docs/plugins.md is the guide.
 *
 * A plugin is a shared library that defines hsatap_configure. It links to nothing of ours: it is
 * handed a table of functions. Every struct starts with its size. Later versions only add fields at
 * the end, and new constants, so a plugin that is built today loads in every later release.
 *
 * Times are nanoseconds on CLOCK_BOOTTIME. Pointers that a callback gets are valid until it returns,
 * unless they are said to last. Any function may be called from any thread, and from any callback.
 */
#ifndef HSATAP_H
#define HSATAP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HSATAP_API_VERSION 1

/* Results. */
#define HSATAP_OK 0
#define HSATAP_ERROR_ARGUMENT 1 /* A null pointer, an unknown ID, or a size out of range. */
#define HSATAP_ERROR_LIMIT 2    /* A limit that is stated below was reached. */
#define HSATAP_ERROR_STATE 3    /* It cannot be done now, or on this thread. */

/* Domains. They are bits, and may be combined. */
#define HSATAP_DOMAIN_HSA 1u
#define HSATAP_DOMAIN_HIP 2u
#define HSATAP_DOMAIN_ROCTX 4u
#define HSATAP_DOMAIN_DISPATCH 8u /* For buffers only. */
#define HSATAP_DOMAIN_COPY 16u    /* For buffers only: the copies that are given to HSA. */

/* Phases of a call. */
#define HSATAP_PHASE_ENTER 0u
#define HSATAP_PHASE_EXIT 1u

#define HSATAP_NO_FUNCTION UINT32_MAX
#define HSATAP_NO_STREAM UINT64_MAX

/* A context is what is started and stopped. Contexts and buffers last as long as the process. */
typedef struct hsatap_context hsatap_context_t;
typedef struct hsatap_buffer hsatap_buffer_t;

/* A call that is being entered, or has returned. Whoever saw the entry also sees the exit, unless
 * the process exits first. */
typedef struct hsatap_call {
    uint32_t size;
    uint32_t domain;
    uint32_t function; /* As in hsatap/hsa_api.h, hip_api.h and roctx_api.h. */
    uint32_t phase;
    uint64_t correlation_id; /* No other call of the process has it. */
    uint64_t external_id;    /* The latest that this thread pushed, or 0. */
    uint64_t* word;          /* This callback's own. It is 0 at the entry, and lasts to the exit. */
    const void* data;        /* An hsa_api_data_t, hip_api_data_t or roctx_api_data_t. */
    uint32_t depth;          /* How many watched calls it is nested in. */
    uint32_t signature;      /* `function`, or another number if the runtime has an older form. */
} hsatap_call_t;

/* Kinds of value. */
#define HSATAP_VALUE_UNSIGNED 0u
#define HSATAP_VALUE_SIGNED 1u
#define HSATAP_VALUE_FLOAT 2u
#define HSATAP_VALUE_POINTER 3u
#define HSATAP_VALUE_HANDLE 4u
#define HSATAP_VALUE_ENUM 5u
#define HSATAP_VALUE_STRUCT 6u
#define HSATAP_VALUE_STRING 7u /* A pointer to text. */
#define HSATAP_VALUE_NONE 8u   /* The result of a function that has none. */

/* An argument of a call, or its result. */
typedef struct hsatap_argument {
    uint32_t size;
    uint32_t kind;
    const char* name;  /* It lasts. */
    const char* type;  /* As C spells it. It lasts. */
    const void* value; /* Where the value is. */
    uint32_t value_size;
    uint32_t has_output; /* Whether the call succeeded, and wrote a scalar through this pointer. */
    uint64_t output;     /* That scalar. */
} hsatap_argument_t;

/* Something that has completed. Fields that do not apply to its domain are 0. */
typedef struct hsatap_record {
    uint32_t size;
    uint32_t domain;
    uint64_t correlation_id; /* The call's; for a dispatch or a copy, the outermost call's, or 0. */
    uint64_t external_id;
    uint64_t start_ns; /* For a dispatch or a copy these are the GPU's, or 0 if it gave none. */
    uint64_t end_ns;
    /* Calls. */
    uint32_t function;
    uint32_t thread_id;
    uint64_t result; /* Its first eight bytes. */
    /* Dispatches and copies. */
    uint64_t stream; /* The hipStream_t, or HSATAP_NO_STREAM. */
    uint64_t agent;  /* The GPU of a dispatch, or the owner of a copy's destination. */
    /* Dispatches. */
    uint32_t kernel_id;
    uint32_t queue_id;
    uint32_t grid[3]; /* In work-items. */
    uint32_t workgroup[3];
    uint32_t lds;
    uint32_t scratch;
    /* Copies. */
    uint64_t source_agent;
    uint64_t source;
    uint64_t destination;
    uint64_t bytes;
} hsatap_record_t;

/* Kinds of event, with the fields that each sets. */
#define HSATAP_EVENT_AGENT 0u         /* agent, id (its place among its kind), name (its target, or "" for a CPU) */
#define HSATAP_EVENT_OBJECT_LOAD 1u   /* id, agent, address, bytes, name (its URI) */
#define HSATAP_EVENT_OBJECT_UNLOAD 2u /* id */
#define HSATAP_EVENT_KERNEL 3u        /* id, object_id, address (of its descriptor), name (mangled) */
#define HSATAP_EVENT_HOST_SYMBOL 4u   /* address (of a host function or variable, or a hipFunction_t), name */

typedef struct hsatap_event {
    uint32_t size;
    uint32_t kind;
    uint32_t id;
    uint32_t object_id;
    uint64_t agent;
    uint64_t address;
    uint64_t bytes;
    const char* name;
} hsatap_event_t;

typedef void (*hsatap_call_callback_t)(const hsatap_call_t* call, void* data);
typedef void (*hsatap_event_callback_t)(const hsatap_event_t* event, void* data);
/* `dropped` counts the records that did not fit since the previous batch. */
typedef void (*hsatap_buffer_callback_t)(const hsatap_record_t* const* records, size_t count, uint64_t dropped, void* data);
/* Return 0 to go on. */
typedef int (*hsatap_argument_callback_t)(const hsatap_argument_t* argument, void* data);

/* What hsatap offers. The table lasts.
 *
 * A callback's own calls get no callbacks and no buffer records; kernels and copies that they submit
 * do get records. HIP holds locks while it runs, so a callback that is nested in a HIP call, an event
 * callback, and `initialize` cannot re-enter it: there a HIP function that returns hipError_t returns
 * hipErrorIllegalState instead. HSA can be called once it has started.
 */
typedef struct hsatap_api {
    uint32_t size;
    uint32_t version;

    /* A new context is stopped. Callbacks and buffers can be added to it at any time. */
    hsatap_context_t* (*create_context)(void);
    int (*start_context)(hsatap_context_t* context);
    int (*stop_context)(hsatap_context_t* context);

    /* Calls `callback` on the program's thread at the entry and exit of the functions of `domains`:
     * all of them if `count` is 0, else those listed. A process can have 64 of these and buffers. */
    int (*add_call_callback)(hsatap_context_t* context, uint32_t domains, const uint32_t* functions, size_t count,
                             hsatap_call_callback_t callback, void* data);

    /* Calls `callback` on the program's thread for each event from now on, even while the context
     * is stopped, so that no name is missed. */
    int (*add_event_callback)(hsatap_context_t* context, hsatap_event_callback_t callback, void* data);

    /* Collects up to `capacity` (at most 2^24) records of `domains`. A thread of ours delivers them
     * when half are in use, ten times a second, and at exit. The program never waits for room. */
    int (*add_buffer)(hsatap_context_t* context, uint32_t domains, const uint32_t* functions, size_t count, size_t capacity,
                      hsatap_buffer_callback_t callback, void* data, hsatap_buffer_t** buffer);

    /* Returns when all that has completed has been delivered. It fails with HSATAP_ERROR_STATE in a
     * buffer's callback, and wherever HIP cannot be re-entered. */
    int (*flush_buffer)(hsatap_buffer_t* buffer);
    /* The records that it has dropped in all. */
    uint64_t (*dropped_records)(const hsatap_buffer_t* buffer);

    /* This thread's calls, dispatches and copies carry the latest ID that it pushed, of up to 64. */
    int (*push_external_id)(uint64_t id);
    int (*pop_external_id)(uint64_t* id);

    /* Names last. An unknown ID gives NULL, and an unknown name HSATAP_NO_FUNCTION. */
    const char* (*function_name)(uint32_t function);
    uint32_t (*function_id)(const char* name);
    const char* (*kernel_name)(uint32_t kernel_id);

    /* Calls `callback` with each argument and, at the exit, with the result, named "result". */
    int (*iterate_arguments)(const hsatap_call_t* call, hsatap_argument_callback_t callback, void* data);
    /* Prints a call, as snprintf would: `hipMalloc(ptr=&0x7f00, size=16) = hipSuccess`. */
    size_t (*format_call)(const hsatap_call_t* call, char* text, size_t size);

    uint64_t (*now_ns)(void);
} hsatap_api_t;

typedef struct hsatap_plugin {
    uint32_t size;        /* sizeof(hsatap_plugin_t) */
    uint32_t api_version; /* HSATAP_API_VERSION */
    /* Called when the process first meets ROCm. Anything but 0 is reported as a failure. */
    int (*initialize)(const hsatap_api_t* api, void* data);
    /* Called at a normal exit, after the last batch. No later entry or exit gets a callback, but one may
     * be under way on another thread. It may be NULL. */
    void (*finalize)(void* data);
    void* data;
} hsatap_plugin_t;

/* The plugin defines this. It gets the newest version that hsatap has, and returns a description
 * that lasts, or NULL to stay out. It is also called just to check the plugin, so it should do
 * nothing else. */
__attribute__((visibility("default"))) const hsatap_plugin_t* hsatap_configure(uint32_t api_version);

#ifdef __cplusplus
}
#endif

#endif
