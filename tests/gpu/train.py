"""A worker for torchrun: each step is one kernel and one NCCL allreduce. All share one GPU."""
import os
import sys

import torch
import torch.distributed

# NCCL lets two ranks share a GPU only if it takes them to be on different hosts.
os.environ["NCCL_HOSTID"] = "host" + os.environ["RANK"]
steps = int(sys.argv[1])
torch.distributed.init_process_group("nccl")
y = torch.zeros(1 << 16, device="cuda")
torch.distributed.all_reduce(y)  # makes the communicator
for _ in range(steps):
    with torch.cuda.nvtx.range("step"):
        y += 1
        torch.distributed.all_reduce(y)
print("right" if float(y[0]) == 2 ** (steps + 1) - 2 else "wrong")
torch.distributed.destroy_process_group()
