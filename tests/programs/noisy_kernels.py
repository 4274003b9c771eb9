"""usage: noisy_kernels.py LAUNCHES FILE

Writes a kernel trace as rocprofv3 would, with the noise that the virtual GPU's times lack and that does not compress.
A step has 500 launches of 120 kernels, which take 2 us to 1 ms with 3% of noise, and start 1 to 9 us apart.
"""

import random
import sys

COLUMNS = (
    "Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,"
    "Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z"
)
# This one runs only once, as the last launch but ten.
NEEDLE = "needle<img src=x onerror=document.title=1></script><!--"

count = int(sys.argv[1])
generator = random.Random(1)
usual_times = [2000 * 500 ** generator.random() for _ in range(120)]
step = [generator.randrange(len(usual_times)) for _ in range(500)]
# A host that has been up for a year has times that JavaScript's numbers cannot hold.
time = 365 * 86400 * 10**9

with open(sys.argv[2], "w") as out:
    print(COLUMNS, file=out)
    for number in range(count):
        kernel = step[number % len(step)]
        start = time + generator.randrange(1000, 9000)
        time = start + int(usual_times[kernel] * generator.gauss(1, 0.03))
        named = f"999,{NEEDLE}" if number == count - 11 else f"{kernel + 1},k{kernel}"
        sizes = f"256,1,1,{256 * (1 + number % len(step))},1,1"
        print(f"KERNEL_DISPATCH,1,1,7,{named},{number + 1},{start},{time},{sizes}", file=out)
