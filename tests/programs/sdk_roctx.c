// Stands in for the SDK's ROCTx library, which Debian does not package.
// flags: -shared -fPIC
static __thread int depth;
static unsigned long last_id;

void roctxMarkA(const char* message) { (void)message; }
int roctxRangePushA(const char* message) { return (void)message, depth++; }
int roctxRangePop(void) { return depth ? --depth : -1; }
unsigned long roctxRangeStartA(const char* message) { return (void)message, ++last_id; }
void roctxRangeStop(unsigned long id) { (void)id; }
int roctxProfilerPause(unsigned long thread) { return (void)thread, 0; }
int roctxProfilerResume(unsigned long thread) { return (void)thread, 0; }
