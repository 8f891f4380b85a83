"""A frozen SmolVLM with a small head: from the states of its visual tokens to where the things are."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from pegasus.errors import UsageError
from pegasus.vlm.local import LocalVlm
from pegasus_train.loop import Schedule, fit
from pegasus_train.reaching.world import INSTRUCTION, SIDE_PX, THINGS, Command, World, command_for

TOKEN_PX = 64
SIDE_TOKENS = SIDE_PX // TOKEN_PX
CENTRES_PX = (torch.cartesian_prod(torch.arange(SIDE_TOKENS), torch.arange(SIDE_TOKENS)).flip(1) + 0.5) * TOKEN_PX
LAYERS = (0, 3, -1)  # early ones still know where within a token a thing is
FIRST_TEST_SEED = 2_000_000  # the head was fitted, and the defaults chosen, on seeds below it
COPIES = 3  # of each thing in a demonstration's image, since most tokens would otherwise show nothing
SCHEDULE = Schedule(epochs=40, batch_size=16, learning_rate=2e-3, weight_decay=0.3)


class Eyes:
    def __init__(self, vlm: LocalVlm) -> None:
        self.model, self._processor = vlm.model, vlm.processor
        tile_px, tokens = self.model.config.vision_config.image_size, self._processor.image_seq_len
        if (tile_px, tokens) != (SIDE_PX, SIDE_TOKENS**2):
            raise UsageError(
                f"{vlm.name}: this task needs tiles of {SIDE_PX} px and {SIDE_TOKENS**2} tokens, "
                f"not {tile_px} px and {tokens}"
            )
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": INSTRUCTION}]}
        self._prompt = self._processor.apply_chat_template([message], add_generation_prompt=True)

    @torch.no_grad()
    def states(self, image: np.ndarray) -> list[Tensor]:
        """For each of `LAYERS`, the (tokens, width) states of the visual tokens that reached it."""
        # The processor would otherwise enlarge the image fourfold, and shrink it again.
        inputs = self._processor(
            text=self._prompt, images=[Image.fromarray(image)], size={"longest_edge": SIDE_PX}, return_tensors="pt"
        ).to(self.model.device, self.model.dtype)
        layers = self.model.base_model(**inputs, use_cache=False, output_hidden_states=True).hidden_states
        visual = (inputs["input_ids"][0] == self.model.config.image_token_id).nonzero()[:, 0].tolist()
        after = inputs["input_ids"].shape[1] - 1 - visual[-1]
        return [layers[index][0, visual[0] : -after].float().cpu() for index in LAYERS]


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
    def command(self, layers: list[Tensor], kept: np.ndarray, holding: bool) -> Command:
        # A method that prunes inside the language model has every token in its first layers.
        states = torch.cat([each if len(each) == len(kept) else each[kept] for each in layers], dim=1)
        logits, places = self(states, CENTRES_PX[kept])
        return command_for((logits.softmax(dim=0)[..., None] * places).sum(dim=0).numpy(), holding)


def demonstrated(eyes: Eyes, count: int) -> tuple[Tensor, Tensor]:
    """States of `count` images, with nothing pruned, and the true places in them as (count, COPIES, THINGS, 2)."""
    states, places = [], []
    for image in trange(count, desc="demonstrations", leave=False, disable=None):
        worlds = [_under_way(image * COPIES + copy) for copy in range(COPIES)]
        states.append(torch.cat(eyes.states(worlds[0].image(worlds[1:])), dim=1))
        places.append([world.places for world in worlds])
    return torch.stack(states), torch.tensor(np.array(places), dtype=torch.float32)


def _under_way(seed: int) -> World:
    """Some moment of an unsteady demonstration."""
    world, rng = World(seed), np.random.default_rng([seed, 1])
    for _ in range(rng.integers(6)):
        command = command_for(world.places, world.holding)
        world.step(Command(command.move_px + rng.normal(0, 10, 2), command.closed))
    return world


def fit_head(states: Tensor, places: Tensor) -> Head:
    """Each token learns about the copy of each thing that is nearest to it."""
    torch.manual_seed(0)
    head = Head(states.shape[-1])
    distances_px, nearest = (places[:, None] - CENTRES_PX[:, None, None]).abs().amax(dim=-1).min(dim=2)
    targets = places.gather(1, nearest[..., None].expand(-1, -1, -1, 2))
    nearness = torch.sigmoid((TOKEN_PX / 2 + 4 - distances_px) / 3)

    def loss(indices: Tensor) -> Tensor:
        logits, guesses = head(states[indices], CENTRES_PX)
        misses = (guesses - targets[indices]).norm(dim=-1) / (TOKEN_PX / 8)
        shown = functional.binary_cross_entropy_with_logits(logits, nearness[indices], reduction="none")
        return (shown + nearness[indices] * misses).sum(dim=1).mean() / COPIES

    fit(head.train(), loss, len(states), SCHEDULE, 0, None)
    return head.eval()
