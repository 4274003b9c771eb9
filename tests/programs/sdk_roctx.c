// Stands in for the SDK's ROCTx library, which Debian does not package.
// flags: -shared -fPIC
static __thread int depth;
static unsigned long last_id;

void roctxMarkA(const char* message) {}
int roctxRangePushA(const char* message) { return depth++; }
int roctxRangePop(void) { return depth ? --depth : -1; }
unsigned long roctxRangeStartA(const char* message) { return ++last_id; }
void roctxRangeStop(unsigned long id) {}
int roctxProfilerPause(unsigned long thread) { return 0; }
int roctxProfilerResume(unsigned long thread) { return 0; }
