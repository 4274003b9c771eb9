# Logic for f32 GEMMs with no transposes, on any GPU: three tilings, and the sizes that each is for.
#   hsatap tensile create sgemm_nn.yaml -o library --architecture gfx900
ArchitectureName: fallback
ProblemType:
  OperationType: GEMM
  DataType: S
  TransposeA: false
  TransposeB: false
Solutions:
  - {SolutionIndex: 0, WorkGroup: [8, 8, 1], ThreadTile: [2, 2], DepthU: 16}
  - {SolutionIndex: 1, WorkGroup: [16, 16, 1], ThreadTile: [4, 4], DepthU: 16}
  - {SolutionIndex: 2, WorkGroup: [32, 8, 1], ThreadTile: [4, 4], DepthU: 8}
# M, N, batch and K; then the solution and its speed. A problem gets the nearest row.
ExactLogic:
  - [[32, 32, 1, 64], [0, 1.0]]
  - [[256, 256, 1, 256], [1, 1.0]]
  - [[1024, 32, 1, 128], [2, 1.0]]
