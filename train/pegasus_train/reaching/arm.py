"""A frozen SmolVLM with a small head: from the states of its visual tokens to where the things are."""

from __future__ import annotations

import copy

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from pegasus.vlm.local import LocalVlm
from pegasus_train.loop import Schedule, fit
from pegasus_train.reaching.world import INSTRUCTION, SIDE_PX, THINGS, Command, World, command_for

TOKEN_PX = 64
SIDE_TOKENS = SIDE_PX // TOKEN_PX
CENTRES_PX = (torch.cartesian_prod(torch.arange(SIDE_TOKENS), torch.arange(SIDE_TOKENS)).flip(1) + 0.5) * TOKEN_PX
LAYERS = (3, -1)  # an early one still knows where within a token a thing is
FIRST_TEST_SEED = 1_000_000  # the head is fitted on the seeds below it
SHARPNESS = 3  # or the many tokens that show nothing would pull each place to the middle
SCHEDULE = Schedule(epochs=60, batch_size=16, learning_rate=2e-3, weight_decay=0.3)


class Eyes:
    def __init__(self, vlm: LocalVlm) -> None:
        self.model, self._processor = vlm.model, copy.deepcopy(vlm.processor)
        self._processor.image_seq_len = SIDE_TOKENS**2
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": INSTRUCTION}]}
        self._prompt = self._processor.apply_chat_template([message], add_generation_prompt=True)

    @torch.no_grad()
    def states(self, image: np.ndarray) -> Tensor:
        """(visual tokens, widths): the states at `LAYERS`, of those that the model has read to its end."""
        size = {"longest_edge": SIDE_PX}
        inputs = self._processor(
            text=self._prompt, images=[Image.fromarray(image)], size=size, max_image_size=size, return_tensors="pt"
        ).to(self.model.device, self.model.dtype)
        layers = self.model.base_model(**inputs, use_cache=False, output_hidden_states=True).hidden_states
        hidden = torch.cat([layers[index][0] for index in LAYERS], dim=1)
        visual = (inputs["input_ids"][0] == self.model.config.image_token_id).nonzero()[:, 0].tolist()
        return hidden[visual[0] : len(hidden) - (inputs["input_ids"].shape[1] - 1 - visual[-1])].float().cpu()


class Head(nn.Module):
    """Each token says whether it shows each thing, and how far that is from its own centre."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.BatchNorm1d(width), nn.Dropout(0.2), nn.Linear(width, 128), nn.GELU(), nn.Linear(128, 3 * len(THINGS))
        )

    def forward(self, states: Tensor, centres_px: Tensor) -> tuple[Tensor, Tensor]:
        """(..., tokens, width) to (..., tokens, THINGS) logits and (..., tokens, THINGS, 2) places."""
        outputs = self.layers(states.flatten(0, -2)).view(*states.shape[:-1], len(THINGS), 3)
        return outputs[..., 0], centres_px[:, None] + TOKEN_PX / 2 * outputs[..., 1:]

    @torch.no_grad()
    def command(self, states: Tensor, kept: np.ndarray, holding: bool) -> Command:
        logits, places = self(states, CENTRES_PX[kept])
        return command_for(((SHARPNESS * logits).softmax(dim=0)[..., None] * places).sum(dim=0).numpy(), holding)


def demonstrated(eyes: Eyes, count: int) -> tuple[Tensor, Tensor]:
    """States and true places, of one moment from each of `count` unsteady demonstrations. Nothing is pruned."""
    states, places = [], []
    for seed in trange(count, desc="demonstrations", leave=False, disable=None):
        world, rng = World(seed), np.random.default_rng([seed, 1])
        for _ in range(rng.integers(5)):
            command = command_for(world.places, world.holding)
            world.step(Command(command.move_px + rng.normal(0, 8, 2), command.closed))
        states.append(eyes.states(world.image()))
        places.append(world.places)
    return torch.stack(states), torch.tensor(np.array(places), dtype=torch.float32)


def fit_head(states: Tensor, places: Tensor) -> Head:
    torch.manual_seed(0)
    head = Head(states.shape[-1])
    distances_px = (places[:, None] - CENTRES_PX[:, None]).abs().amax(dim=-1)
    nearness = torch.sigmoid((TOKEN_PX / 2 + 4 - distances_px) / 3)
    nearness = nearness / nearness.sum(dim=1, keepdim=True)

    def loss(indices: Tensor) -> Tensor:
        logits, guesses = head(states[indices], CENTRES_PX)
        misses = (guesses - places[indices, None]).norm(dim=-1) / (TOKEN_PX / 8)
        return functional.cross_entropy(logits, nearness[indices]) + (nearness[indices] * misses).sum(dim=1).mean()

    fit(head.train(), loss, len(states), SCHEDULE, 0, None)
    return head.eval()
