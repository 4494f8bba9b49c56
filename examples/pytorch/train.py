"""An ordinary data-parallel PyTorch job, which knows nothing of mrclab.

It reads MASTER_ADDR, MASTER_PORT, RANK and WORLD_SIZE, and ends with a hash of its weights.
"""

import hashlib

import torch
from torch import distributed, nn

STEPS = 60

distributed.init_process_group("gloo")
torch.manual_seed(0)
teacher = nn.Linear(64, 1).requires_grad_(False)
layers = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 1))
model = nn.parallel.DistributedDataParallel(layers)
optimiser = torch.optim.SGD(model.parameters(), lr=0.02)

torch.manual_seed(1 + distributed.get_rank())
for step in range(STEPS):
    batch = torch.randn(32, 64)
    loss = nn.functional.mse_loss(model(batch), teacher(batch))
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(f"step {step} loss {loss.item():.4f}", flush=True)

weights = nn.utils.parameters_to_vector(model.parameters())
print("weights", hashlib.sha256(repr(weights.tolist()).encode()).hexdigest())
distributed.barrier()
distributed.destroy_process_group()
