"""The integer layer against its twin in floats."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.models.int8 import Int8Linear
from zerops_label.models.layers import Linear, Norm

needs_avx2 = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs AVX2")
pytestmark = needs_avx2


@given(st.integers(0, 99), st.sampled_from([16, 50, 384]), st.booleans(), st.booleans())
def test_it_is_near_the_floats_even_with_a_huge_channel(seed, width, normed, gelu):
    torch.manual_seed(seed)
    weight, bias, (sample, tokens) = (
        torch.randn(40, width) / width**0.5,
        torch.randn(40),
        torch.randn(2, 64, width),
    )
    if not normed:
        sample[:, 3], tokens[:, 3], weight[:, 3] = 300 * sample[:, 3], 300 * tokens[:, 3], weight[:, 3] / 300
    norm = Norm(torch.randn(width), torch.randn(width), 1e-6) if normed else None
    layer = Int8Linear(weight, bias, norm, gelu=gelu)
    layer(sample)
    wanted = Linear(weight, bias, "none" if gelu else None)(norm(tokens) if norm else tokens)
    assert (layer(tokens) - wanted).norm() < 0.03 * wanted.norm()
    assert torch.equal(layer(tokens)[5:8], layer(tokens[5:8]))


def test_the_largest_products_do_not_overflow():
    layer = Int8Linear(torch.ones(16, 64), torch.zeros(16), None, gelu=False)
    layer(torch.stack([torch.ones(64), -torch.ones(64)]))
    tokens = torch.cat([torch.zeros(1, 1), torch.ones(1, 63)], dim=1)
    assert torch.allclose(layer(tokens), torch.tensor(63.0), atol=0.01)


def test_tokens_and_weights_of_one_value_stay_exact():
    for weight in (torch.zeros(16, 16), torch.ones(16, 16)):
        layer = Int8Linear(weight, torch.ones(16), None, gelu=False)
        for value in (0.0, 2.0):
            assert torch.allclose(layer(torch.full((3, 16), value)), value * weight.sum(dim=1) + 1)


def test_its_gelu_is_the_true_one_to_three_places():
    inputs = torch.linspace(-60, 60, 4096)
    layer = Int8Linear(torch.zeros(len(inputs), 16), inputs, None, gelu=True)
    assert (layer(torch.ones(1, 16)) - torch.nn.functional.gelu(inputs)).abs().max() < 1e-3
