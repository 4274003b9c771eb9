// A library that carries a HIP of its own, and expects its calls to reach that.
// flags: -shared -fPIC
void** __hipRegisterFatBinary(const void* binary) { return 0; }

int hipRuntimeGetVersion(int* version) {
    *version = 42;
    return 0;
}

__attribute__((constructor)) static void load(void) { __hipRegisterFatBinary(0); }

int version(void) {
    int found = 0;
    hipRuntimeGetVersion(&found);
    return found;
}
