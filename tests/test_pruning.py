"""Token pruning, with SmolVLM's real weights, and tiny random models of each other architecture."""

import copy
import json

import numpy as np
import pytest
import torch

import pegasus
from conftest import SMALL_VLM

transformers = pytest.importorskip("transformers")
IMAGE, START, END = 90, 91, 92
TEXT = {"vocab_size": 100, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3}
TEXT |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}
TEXT |= {"bos_token_id": None, "eos_token_id": None, "pad_token_id": 0}
VISION = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2}
VISION |= {"image_size": 32, "patch_size": 4, "initializer_range": 0.3}
ARCHITECTURES = ("smolvlm", "idefics3", "llava-clip", "llava-siglip", "qwen2_vl", "qwen2_5_vl")


def tiny(name):
    """A model, and inputs with two images."""
    torch.manual_seed(0)
    kind, _, tower = name.partition("-")
    if kind == "llava":
        vision = VISION | {"model_type": f"{tower}_vision_model"}
        more = {"vision_feature_select_strategy": "default" if tower == "clip" else "full"}
        each, inputs = 64, {"pixel_values": torch.randn(2, 3, 32, 32)}
    elif "qwen" in kind:
        vision = {"depth": 3, "num_heads": 2, "patch_size": 4, "hidden_size": 32, "initializer_range": 0.3}
        windows = {"out_hidden_size": 32, "intermediate_size": 24, "window_size": 16, "fullatt_block_indexes": [1]}
        vision |= windows if kind == "qwen2_5_vl" else {"embed_dim": 16}
        more = {"vision_start_token_id": START, "vision_end_token_id": END, "video_token_id": 93}
        each, inputs = 12, {"pixel_values": torch.randn(96, 96), "image_grid_thw": torch.tensor([[1, 6, 8]] * 2)}
    else:
        padded = torch.ones(1, 2, 32, 32, dtype=torch.bool)
        padded[0, 1, 24:] = False
        vision, more = VISION, {"scale_factor": 2, "pad_token_id": 0}
        each, inputs = 16, {"pixel_values": torch.randn(1, 2, 3, 32, 32), "pixel_attention_mask": padded}
    rope = {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}}
    text = TEXT | (rope if "qwen" in kind else {"model_type": "llama"})
    config = transformers.AutoConfig.for_model(
        kind, text_config=text, vision_config=vision, image_token_id=IMAGE, **more
    )
    ids = torch.tensor([[5, 6, *[START, *[IMAGE] * each, END] * 2, 7, 8, 9]])
    inputs |= {"input_ids": ids} | ({"mm_token_type_ids": (ids == IMAGE).int()} if "qwen" in kind else {})
    return transformers.AutoModelForImageTextToText.from_config(config).eval().requires_grad_(False), inputs


def generated(model, inputs):
    output = model.generate(
        **inputs, max_new_tokens=4, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    return torch.stack(output.logits), output.sequences


def assert_close(first, second):
    torch.testing.assert_close(first, second, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_keeping_everything_gives_the_dense_logits_and_the_model_is_left_as_it_was(name):
    model, inputs = tiny(name)
    dense, dense_steps = model(**inputs).logits, generated(model, inputs)[0]
    with pegasus.prune(model, 1):
        for _ in range(2):
            assert_close(model(**inputs).logits, dense)
        assert_close(generated(model, inputs)[0], dense_steps)
    with pytest.raises(KeyError), pegasus.prune(model, 0.2):
        assert model(**inputs).logits.shape != model(**inputs).logits.shape
        raise KeyError
    assert torch.equal(model(**inputs).logits, dense) and model.config.text_config._attn_implementation == "sdpa"


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_removing_tokens_equals_masking_them_through_prefill_and_decoding(name):
    model, inputs = tiny(name)
    prompt = inputs["input_ids"].shape[1]
    with pegasus.prune(model, 0.25) as pruner:
        model(**inputs)
        logits, ids = generated(model, inputs)
        positions = pruner.positions
        pruner.reset()
        model(**inputs)
        assert_close(generated(model, inputs | {"use_cache": False})[0], logits)
        pruner.reset()
        generated(model, inputs)
        first = model(**inputs, use_cache=True)
        own_positions = pruner.positions
        by_hand = model(ids[:, prompt : prompt + 2], cache=first.cache).logits
    assert first.cache.layers[0].keys.shape[2] == len(own_positions) + 2 < prompt - 15

    def masked(positions, length):
        """The dense model on the whole text at once, with no token able to see the dropped ones."""
        seen = torch.arange(length) >= prompt
        seen[positions] = True
        mask = (torch.ones(length, length).tril().bool() & seen)[None, None]

        def hide(_, arguments, options):
            return arguments, options | {"attention_mask": mask}

        other, whole = copy.deepcopy(model), inputs | {"input_ids": ids[:, :length]}
        for layer in other.get_decoder().layers:
            layer.register_forward_pre_hook(hide, with_kwargs=True)
        if "qwen" in name:
            whole["mm_token_type_ids"] = (whole["input_ids"] == IMAGE).int()
        return other(**whole).logits

    assert_close(logits[:, 0], masked(positions, prompt + 3)[0, prompt - 1 :])
    assert_close(torch.cat([first.logits, by_hand], 1), masked(own_positions, prompt + 2)[:, [*own_positions, -2, -1]])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_encoder_skips_what_is_dropped_and_a_changed_patch_brings_its_token_back(name):
    model, inputs = tiny(name)
    rows, tokens = [], int((inputs["input_ids"] == IMAGE).sum())
    mlp = next(module for path, module in model.named_modules() if "vis" in path and path.endswith("1.mlp"))
    mlp.register_forward_hook(lambda _, __, output: rows.append(output.shape[:-1].numel()))
    with pegasus.prune(model, 0.25) as pruner:
        model(**inputs), model(**inputs)
        assert len(pruner.kept) == tokens / 4 and rows[1] <= rows[0] / 4 + 2
        for token in sorted(set(range(tokens)) - set(pruner.kept))[::5]:
            pixels = inputs["pixel_values"].clone()
            if "qwen" in name:
                pixels[4 * token + 1] += 1
            else:
                side = 8 if "llava" in name else 4
                image, row, column = np.unravel_index(token, (2, side, side))
                pixels.view(2, 3, side, 32 // side, side, -1)[image, :, row, :, column] += 1
            pruner.reset()
            model(**inputs), model(**inputs | {"pixel_values": pixels})
            assert token in pruner.kept


def test_fine_movements_keep_more_and_full_passes_come_round():
    model, inputs = tiny("smolvlm")
    counts = []
    with pegasus.prune(model, 0.25, full_every_steps=4) as pruner:
        for movement in ([3, 4], [0.1, 0], [5, 0], [5, 0], [5, 0], [5, 0]):
            model(**inputs)
            counts.append(len(pruner.kept))
            pruner.moved(movement)
        pruner.reset()
        model(**inputs)
    assert counts == [32, 8, 12, 8, 32, 8]


def test_what_cannot_be_pruned_is_refused():
    model, inputs = tiny("smolvlm")
    with pytest.raises(pegasus.ModelError, match="llama models cannot be pruned; these can: smolvlm"):
        pegasus.prune(model.get_decoder())
    with pytest.raises(pegasus.UsageError, match="keep must"):
        pegasus.prune(model, 30)
    with pegasus.prune(model):
        with pytest.raises(pegasus.UsageError, match="already"), pegasus.prune(model):
            pass
        with pytest.raises(pegasus.UsageError, match="one episode"):
            model(**{name: torch.cat([each, each]) for name, each in inputs.items()})
        assert model(**inputs).logits.shape[1] == inputs["input_ids"].shape[1]


def test_real_weights_give_the_dense_logits_and_still_see_with_most_tokens_gone(small_vlm):
    import skimage.data
    from PIL import Image

    message = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What animal is this?"}]}]
    prompt = small_vlm.processor.apply_chat_template(message, add_generation_prompt=True)
    inputs = small_vlm.processor(text=prompt, images=[Image.fromarray(skimage.data.chelsea())], return_tensors="pt")
    with torch.no_grad():
        dense = small_vlm.model(**inputs).logits
        with pegasus.prune(small_vlm.model, 0.25) as pruner:
            assert_close(small_vlm.model(**inputs).logits, dense)
            assert "cat" in small_vlm.generate([skimage.data.chelsea(), "What animal is this?"], 10).lower()
            assert len(pruner.kept) < 32


def test_the_evaluation_plays_every_method(cli, monkeypatch):
    monkeypatch.setattr("pegasus_train.evaluation.pruning.MOST_STEPS", 2)
    monkeypatch.setattr("pegasus_train.evaluation.pruning.CURVE_KEEPS", (0.25,))
    options = ["--episodes", 1, "--curve", 1, "--demonstrations", 2, "--vlm", SMALL_VLM, "--json"]
    scores = json.loads(cli("eval", "pruning", *options).stdout)
    assert scores["pruned"]["tokens_per_step"] < scores["dense"]["tokens_per_step"] == 64
    assert {"speedup", "dense_score", "pruned_score"} <= set(scores) and len(scores["curve"]) == 4


def test_the_evaluation_refuses_a_model_with_other_tiles(cli, monkeypatch):
    monkeypatch.setattr("pegasus_train.reaching.arm.SIDE_PX", 384)
    result = cli("eval", "pruning", "--vlm", SMALL_VLM)
    assert result.exit_code == 2 and "needs tiles of 384 px" in result.stderr and SMALL_VLM in result.stderr
