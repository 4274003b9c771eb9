// The kernels of hsa_dispatch.cpp. They need no device library.

static uint index_of_work_item(void) {
    return __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
}

kernel void squares(global uint* out) {
    uint index = index_of_work_item();
    out[index] = index * index;
}

kernel void nothing(global uint* out) {}
