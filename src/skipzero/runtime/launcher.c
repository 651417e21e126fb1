// The launcher: runs a fixed list of kernels with as little work per call as can be.
//
// Every kernel, in C or CUDA, takes one struct of 8-byte fields. A Program keeps each step's struct ready, and a call
// only adds the addresses of its operands and scratch to the fields that refer to them. program.py builds Programs;
// _skipzero_launcher.pyi describes the arguments.
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "stack.h"

#define MAX_FIELDS 24
#define MAX_OPERANDS 8
#define MAX_BORROWED 8
#define SCRATCH_ALIGNMENT 64
#define PROGRAMMATIC_STREAM_SERIALIZATION 6

enum outcome { DECLINED, DONE, CAPTURED };

struct step {
  int64_t function, count;
  int16_t block_threads, starts_early;
  int32_t shared_bytes;
  int64_t fields[MAX_FIELDS];
  int64_t bases[MAX_FIELDS];  // which address is added to each field: 0 none, 1 the scratch, 2 + i operand i
};

struct extent {
  int64_t address, bytes;
};

// The driver's CUlaunchAttribute and CUlaunchConfig.
struct launch_attribute {
  int32_t id, padding, value[16];
};

struct launch_config {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  const struct launch_attribute *attributes;
  unsigned attribute_count;
};

// The CUDA driver's entry points, handed over by Python so that nothing here links against CUDA.
struct driver {
  void *context;
  int (*get_context)(void **);
  int (*push_context)(void *);
  int (*pop_context)(void **);
  int (*is_capturing)(void *, int *);
  int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
  int (*launch_configured)(const struct launch_config *, void *, void **, void **);  // null if nothing can start early
};

typedef struct {
  PyObject_HEAD
  struct step *steps;
  Py_ssize_t step_count, operand_count, borrowed_count;
  int64_t operand_bytes[MAX_OPERANDS];  // the last operand is the output
  struct extent borrowed[MAX_BORROWED];
  long long scratch_bytes, alignment;
  struct driver driver;
} Program;

static PyObject *LaunchError;
static _Thread_local int is_beside_numpy;  // while this thread works by address on what stands for NumPy's operands

static PyObject *program_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  PyObject *steps, *operands, *borrowed, *driver;
  long long scratch_bytes, alignment;
  if (!PyArg_ParseTuple(arguments, "SSSSLL", &steps, &operands, &borrowed, &driver, &scratch_bytes, &alignment))
    return NULL;
  Py_ssize_t step_bytes = PyBytes_Size(steps);
  if (step_bytes % sizeof(struct step) || PyBytes_Size(operands) > MAX_OPERANDS * 8 || alignment < 1 ||
      PyBytes_Size(borrowed) > MAX_BORROWED * 16 || PyBytes_Size(driver) > (Py_ssize_t)sizeof(struct driver))
    return PyErr_Format(PyExc_ValueError, "malformed program");
  Program *self = (Program *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->steps = malloc(step_bytes + 1);
  if (!self->steps) {
    Py_DECREF(self);
    return PyErr_NoMemory();
  }
  memcpy(self->steps, PyBytes_AsString(steps), step_bytes);
  memcpy(self->operand_bytes, PyBytes_AsString(operands), PyBytes_Size(operands));
  memcpy(self->borrowed, PyBytes_AsString(borrowed), PyBytes_Size(borrowed));
  memcpy(&self->driver, PyBytes_AsString(driver), PyBytes_Size(driver));
  self->step_count = step_bytes / sizeof(struct step);
  self->operand_count = PyBytes_Size(operands) / 8;
  self->borrowed_count = PyBytes_Size(borrowed) / 16;
  self->scratch_bytes = scratch_bytes;
  self->alignment = alignment;
  return (PyObject *)self;
}

static void program_dealloc(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  free(((Program *)self)->steps);
  PyObject_Free(self);
  Py_DECREF(type);
}

static int overlap(struct extent a, struct extent b) {
  return a.bytes && b.bytes && a.address < b.address + b.bytes && b.address < a.address + a.bytes;
}

// Kernels assume aligned operands, and an output that overlaps nothing they read.
static int acceptable(const Program *self, const int64_t *operands) {
  Py_ssize_t last = self->operand_count - 1;
  if (last < 0) return 1;
  struct extent output = {operands[last], self->operand_bytes[last]};
  for (Py_ssize_t i = 0; i <= last; i++) {
    if (self->operand_bytes[i] && operands[i] & (self->alignment - 1)) return 0;
    if (i < last && overlap(output, (struct extent){operands[i], self->operand_bytes[i]})) return 0;
  }
  for (Py_ssize_t i = 0; i < self->borrowed_count; i++)
    if (overlap(output, self->borrowed[i])) return 0;
  return 1;
}

static void bind(const struct step *step, const int64_t *bases, int64_t *fields) {
  for (int i = 0; i < MAX_FIELDS; i++) fields[i] = step->fields[i] + bases[step->bases[i]];
}

struct call {
  const Program *program;
  const int64_t *bases;
  int may_borrow, stopped;
  PyThreadState *state;  // null on a thread that is not Python's
};

static int check_signals(void *context) {
  struct call *call = context;
  if (!call->state) return 0;
  PyEval_RestoreThread(call->state);
  int raised = PyErr_CheckSignals();
  call->state = PyEval_SaveThread();
  return raised;
}

static void *run_call(void *context) {
  struct call *call = context;
  for (Py_ssize_t i = 0; i < call->program->step_count && !call->stopped; i++) {
    int64_t fields[MAX_FIELDS];
    const struct step *step = &call->program->steps[i];
    bind(step, call->bases, fields);
    call->stopped = pool_run((pool_kernel)step->function, fields, step->count, call->may_borrow, check_signals, call);
  }
  return 0;
}

static PyObject *run_steps(const Program *self, int64_t *bases, int may_borrow) {
  void *scratch = NULL;
  if (self->scratch_bytes && posix_memalign(&scratch, SCRATCH_ALIGNMENT, self->scratch_bytes))
    return PyErr_Format(PyExc_MemoryError, "cannot allocate %lld bytes of scratch", self->scratch_bytes);
  bases[1] = (int64_t)scratch;
  struct call call = {.program = self, .bases = bases};
  int lacks_thread = 0;
  PyThreadState *state = PyEval_SaveThread();
  if (has_small_stack()) {
    lacks_thread = run_on_large_stack(run_call, &call);  // it borrows nothing: OpenMP would start a team for it
  } else {
    call.may_borrow = may_borrow, call.state = state;
    run_call(&call);
  }
  PyEval_RestoreThread(state);
  free(scratch);
  if (lacks_thread)
    return PyErr_Format(PyExc_MemoryError,
                        "this thread's stack is too small for a kernel, and no other thread could be started; "
                        "raise threading.stack_size to 1 MiB");
  return call.stopped ? NULL : PyLong_FromLong(DONE);
}

static PyObject *program_run(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
  const Program *self = (Program *)object;
  if (count != self->operand_count || self->driver.launch) return PyErr_Format(PyExc_TypeError, "wrong operands");
  Py_buffer views[MAX_OPERANDS];
  int64_t bases[2 + MAX_OPERANDS] = {0};
  Py_ssize_t held = 0;
  int usable = 1;
  PyObject *result = NULL;
  for (Py_ssize_t i = 0; i < count; i++) {
    if (PyLong_CheckExact(arguments[i])) {
      bases[2 + i] = PyLong_AsLongLong(arguments[i]);
      continue;
    }
    Py_buffer *view = &views[held];
    if (PyObject_GetBuffer(arguments[i], view, PyBUF_STRIDES)) goto release;
    held++;
    bases[2 + i] = (int64_t)view->buf;
    usable &= view->len == self->operand_bytes[i] && PyBuffer_IsContiguous(view, 'C');
    usable &= i < count - 1 || !view->readonly;
  }
  // Operands that come as buffers are NumPy's, whose BLAS would be starved by OpenMP's spinning threads.
  const int may_borrow = !held && !is_beside_numpy;
  result = usable && acceptable(self, bases + 2) ? run_steps(self, bases, may_borrow) : PyLong_FromLong(DECLINED);
release:
  while (held) PyBuffer_Release(&views[--held]);
  return result;
}

static int launch_step(const struct driver *driver, const struct step *step, void *stream, void **parameters) {
  void *function = (void *)step->function;
  const unsigned blocks = step->count, threads = step->block_threads;
  if (!step->starts_early || !driver->launch_configured)
    return driver->launch(function, blocks, 1, 1, threads, 1, 1, step->shared_bytes, stream, parameters, 0);
  _Alignas(8) static const struct launch_attribute early = {PROGRAMMATIC_STREAM_SERIALIZATION, 0, {1}};
  const struct launch_config config = {{blocks, 1, 1}, {threads, 1, 1}, step->shared_bytes, stream, &early, 1};
  return driver->launch_configured(&config, function, parameters, 0);
}

static int launch_steps(const Program *self, void *stream, const int64_t *bases, int *capturing) {
  const struct driver *driver = &self->driver;
  void *current = NULL;
  int error = driver->get_context(&current);
  if (!error && current != driver->context) error = driver->push_context(driver->context);
  if (error) return error;
  error = driver->is_capturing(stream, capturing);
  for (Py_ssize_t i = 0; i < self->step_count && !error; i++) {
    const struct step *step = &self->steps[i];
    int64_t fields[MAX_FIELDS];
    void *parameters[] = {fields};
    bind(step, bases, fields);
    error = launch_step(driver, step, stream, parameters);
  }
  if (current != driver->context) driver->pop_context(&current);
  return error;
}

static PyObject *program_launch(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
  const Program *self = (Program *)object;
  if (count != self->operand_count + 2 || !self->driver.launch) return PyErr_Format(PyExc_TypeError, "wrong operands");
  int64_t bases[2 + MAX_OPERANDS] = {0};
  void *stream = PyLong_AsVoidPtr(arguments[0]);
  for (Py_ssize_t i = 1; i < count; i++) bases[i] = PyLong_AsLongLong(arguments[i]);
  if (PyErr_Occurred()) return NULL;
  if (!acceptable(self, bases + 2)) return PyLong_FromLong(DECLINED);
  int error, capturing = 0;
  Py_BEGIN_ALLOW_THREADS  // a launch blocks when the stream's queue is full
  error = launch_steps(self, stream, bases, &capturing);
  Py_END_ALLOW_THREADS
  if (error) return PyErr_Format(LaunchError, "%d", error);
  return PyLong_FromLong(capturing ? CAPTURED : DONE);
}

static PyObject *set_threads(PyObject *module, PyObject *argument) {
  long threads = PyLong_AsLong(argument);
  if (PyErr_Occurred()) return NULL;
  pool_set_threads(threads > POOL_MAX_THREADS ? POOL_MAX_THREADS : (int)threads);
  Py_RETURN_NONE;
}

static PyObject *borrow_threads(PyObject *module, PyObject *arguments) {
  unsigned long long parallel, thread_number, max_threads;
  if (!PyArg_ParseTuple(arguments, "KKK", &parallel, &thread_number, &max_threads)) return NULL;
  pool_borrow((struct openmp){(void *)parallel, (void *)thread_number, (void *)max_threads});
  Py_RETURN_NONE;
}

static PyObject *set_beside_numpy(PyObject *module, PyObject *argument) {
  const int before = is_beside_numpy;
  is_beside_numpy = argument == Py_True;
  return PyBool_FromLong(before);
}

static PyObject *get_threads(PyObject *module, PyObject *unused) { return PyLong_FromLong(pool_get_threads()); }

static PyMethodDef program_methods[] = {
    {"run", (PyCFunction)(void (*)(void))program_run, METH_FASTCALL, NULL},
    {"launch", (PyCFunction)(void (*)(void))program_launch, METH_FASTCALL, NULL},
    {0}};
static PyType_Slot program_slots[] = {
    {Py_tp_new, program_new}, {Py_tp_dealloc, program_dealloc}, {Py_tp_methods, program_methods}, {0}};
static PyType_Spec program_spec = {"skipzero.runtime._skipzero_launcher.Program", sizeof(Program), 0,
                                   Py_TPFLAGS_DEFAULT, program_slots};
static PyMethodDef module_methods[] = {
    {"set_threads", set_threads, METH_O, NULL},
    {"get_threads", get_threads, METH_NOARGS, NULL},
    {"borrow_threads", borrow_threads, METH_VARARGS, NULL},
    {"set_beside_numpy", set_beside_numpy, METH_O, NULL},
    {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_skipzero_launcher", NULL, -1, module_methods};

PyMODINIT_FUNC PyInit__skipzero_launcher(void) {
  PyObject *module = PyModule_Create(&definition);
  PyObject *program = PyType_FromSpec(&program_spec);
  LaunchError = PyErr_NewException("skipzero.runtime._skipzero_launcher.LaunchError", PyExc_RuntimeError, NULL);
  if (!module || !program || !LaunchError || PyModule_AddObjectRef(module, "Program", program) ||
      PyModule_AddObjectRef(module, "LaunchError", LaunchError) || PyModule_AddIntMacro(module, MAX_FIELDS) ||
      PyModule_AddIntMacro(module, CAPTURED))
    Py_CLEAR(module);
  Py_XDECREF(program);
  pool_init();
  return module;
}
