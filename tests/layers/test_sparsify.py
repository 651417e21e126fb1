"""`sparsify` changes a model's speed and size, and nothing else."""

import copy
import pickle
import time
import types

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

from skipzero.runtime.cuda import driver
from skipzero.torch import SparseLinear, sparsify
from skipzero.torch.layers import search, sparsifying, timing
from skipzero.torch.layers.matrix import Matrix
from skipzero.torch.layers.routes import Builder
from tests.layers import models
from tests.layers.models import WIDTH, assert_close, prune_all, random, sparse_names


def check(model, *inputs, **options):
    """Sparsify it, and see that its result stays."""
    with torch.no_grad():
        expected = model(*inputs)
        report = sparsify(model, inputs, **options)
        for _ in range(2):
            assert_close(model(*inputs), expected)
    assert report.swapped == sparse_names(model)
    return report


def linear():
    return prune_all(nn.Linear(WIDTH, WIDTH))


def test_layers_are_swapped_and_their_activation_is_fused(clock, device):
    model, x = models.mlp(device), random(1, WIDTH, device=device)
    dense = copy.deepcopy(model)
    report = check(model, x)
    assert report.swapped == ["0", "2"]
    assert (model[0].activation, type(model[1]), model[0].training) == ("relu", nn.Identity, True)
    assert report.before_bytes == sum(item.nbytes for item in dense.parameters())
    assert report.after_bytes == sum(item.nbytes for item in [*model.parameters(), model[0], model[2]])
    assert "70%" in str(report)
    assert "unstructured" in str(report)
    dense.load_state_dict(model.state_dict())
    check(model, random(40, WIDTH, device=device), compact=True)
    assert model[0].activation == "relu"


def test_dense_stays_where_it_wins(clock):
    clock.sparse_time = lambda rows: 0.97
    model = models.mlp()
    layers = list(model)
    report = check(model, random(1, WIDTH))
    assert list(model) == layers
    assert report.after_bytes == report.before_bytes
    assert check(model, random(1, WIDTH), compact=True).swapped == ["0", "2"]


def test_each_range_of_rows_has_its_own_plan_and_a_dense_copy_is_counted(clock):
    clock.sparse_time = lambda rows: 0.5 if rows == 1 else 1.04
    model, inputs = models.mlp(), [(random(1, WIDTH),), {"input": random(40, WIDTH)}]
    dense = copy.deepcopy(model)
    report = sparsify(model, inputs)
    assert [kernel == "dense" for kernel in model[0].plans.values()] == [False, True]
    assert report.layers[0].nbytes > report.layers[0].dense_bytes
    assert "compact=True" in str(report)
    for rows in (1, 2, 5, 40, 500):
        assert_close(model(random(rows, WIDTH)), dense(random(rows, WIDTH)))
    with torch.no_grad():
        assert torch.equal(model(random(40, WIDTH)), dense(random(40, WIDTH)))


def test_like_layers_share_a_search(clock):
    check(nn.Sequential(*(linear() for _ in range(5))), random(1, WIDTH))
    assert clock.races == 2


@pytest.mark.parametrize(
    ("mask", "pattern"), [([[1, 0, 0, 1]], "2:4"), (torch.eye(2).kron(torch.ones(16, 16)), "16x16")]
)
def test_the_pattern_is_found(mask, pattern, clock, device):
    model, mask = nn.Linear(WIDTH, WIDTH), torch.as_tensor(mask)
    model.weight.data *= mask.repeat(WIDTH // len(mask), WIDTH // mask.shape[1])
    report = check(model.to(device, models.dtype_for(device)), random(1, WIDTH, device=device))
    assert report.layers[0].pattern == pattern
    assert f"  {pattern}{' blocks' * ('x' in pattern)}  " in repr(report)
    assert type(model) is SparseLinear


@pytest.mark.parametrize(("capability", "has_note"), [((7, 5), True), ((8, 0), False)])
def test_a_gpu_without_sparse_tensor_cores_gets_other_kernels_and_a_note(capability, has_note, monkeypatch):
    card = driver.Gpu("card", capability, 40, 4 << 20, 16 << 30)
    monkeypatch.setattr(driver, "gpu", lambda device: card)
    monkeypatch.setattr(sparsifying, "gpu", driver.gpu)
    builder = Builder.of(Matrix.of(torch.tensor([1.0, 0, 0, 1]).half().repeat(WIDTH, 16)), False, "")
    builder.layer = builder.layer._replace(device="cuda:0")
    assert builder.choices(1)
    assert any(name.startswith("two_four") for name in builder.choices(1)) != has_note
    assert ("no sparse tensor cores" in sparsifying._note(builder, search.Outcome({}, {}, []))) == has_note


def test_masks_and_parametrizations_are_baked_in(clock):
    class Mask(nn.Module):
        def forward(self, weight):
            return weight * (models.pruned() != 0)

    model, x = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)), random(1, WIDTH)
    prune.l1_unstructured(model[0], "weight", 0.7)
    prune.l1_unstructured(model[0], "bias", 0.5)
    parametrize.register_parametrization(model[1], "weight", Mask())
    model.requires_grad_(False)
    assert check(model, x).swapped == ["0", "1"]
    assert not model[0].bias.requires_grad
    assert sorted(model.state_dict()) == ["0.bias", "0.weight", "1.bias", "1.weight"]


def test_a_shared_layer_stays_shared_and_hooks_go_on_working(clock):
    shared, hooked, seen = linear(), linear(), []
    handle = hooked.register_forward_hook(lambda module, args, y: seen.append(float(y.detach().min())))
    model = nn.Sequential(shared, nn.ReLU(), shared, hooked, nn.ReLU())
    check(model, random(1, WIDTH))
    assert model[0] is model[2]
    assert [model[0].activation, model[3].activation] == [None, None]
    assert seen[-1] < 0
    seen.clear()
    handle.remove()
    model(random(1, WIDTH))
    assert not seen


def test_what_a_sparse_layer_cannot_stand_for_is_left(clock):
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.doubled, self.idle, self.whole = Doubled(WIDTH, WIDTH), linear(), nn.Linear(WIDTH, WIDTH)
            self.block, self.wide = nn.Sequential(linear(), nn.ReLU()), linear().double()
            self.doubled.weight.data = models.pruned()

        def forward(self, x):
            return self.wide((self.whole(self.doubled(x)) + self.block(x) + self.block[0](x)).double())

    model = Model()
    layers = check(model, random(1, WIDTH)).layers
    assert [layer.name for layer in layers if layer.sparsity is layer.pattern is None] == ["doubled", "wide"]
    assert {layer.name: layer.note for layer in layers} == {
        "doubled": "it has code of its own",
        "idle": "the examples do not call it",
        "whole": "not pruned",
        "block.0": "",
        "wide": "no kernel takes torch.float64 on cpu",
    }
    assert model.block[0].activation is None


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_one_by_one_convolutions(memory_format, clock):
    convolutions = [nn.Conv2d(WIDTH, WIDTH, 1, stride=2), nn.Conv2d(WIDTH, WIDTH, 1, padding=1), nn.Conv2d(WIDTH, 4, 3)]
    model = prune_all(nn.Sequential(convolutions[0], nn.ReLU(), nn.BatchNorm2d(WIDTH), *convolutions[1:])).eval()
    x = random(2, WIDTH, 7, 9).contiguous(memory_format=memory_format)
    assert check(model, x).swapped == ["0"]
    assert model[0](x).is_contiguous(memory_format=memory_format)
    assert_close(model[0](x[0]), convolutions[0](x[0]).relu())
    assert torch.equal(model.state_dict()["0.weight"], convolutions[0].weight)


def test_a_one_dimensional_convolution_gives_a_contiguous_result_as_torchs_does(clock):
    model, x = prune_all(nn.Conv1d(WIDTH, WIDTH, 1)), random(2, 20, WIDTH).transpose(1, 2)
    assert check(model, x).swapped == [""]
    assert model(x).is_contiguous()


@pytest.mark.parametrize("compact", [False, True])
def test_a_layer_that_the_models_code_needs_dense_is_left(compact, clock):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.ModuleList(nn.ModuleDict({"written": linear()}) for _ in range(2))
            self.asked, self.plain = linear(), linear()

        def forward(self, x):
            for block in self.blocks:
                block.written.weight.data.clamp_(-1, 1)
                x = block.written(x)
            return self.plain(self.asked(x).tanh() if isinstance(self.asked, nn.Linear) else x)

    report = check(Model(), random(1, WIDTH), compact=compact)
    assert report.swapped == ["plain"]
    assert all("fails with it swapped: TypeError" in layer.note for layer in report.layers[:2])
    assert "another result" in report.layers[2].note


def test_a_random_model_is_swapped_all_the_same(clock):
    model = nn.Sequential(linear())
    model.register_forward_hook(lambda module, args, y: y + torch.randn_like(y))
    assert sparsify(model, [[random(1, WIDTH)]]).swapped == ["0"]


def test_hooks_on_loading_follow_the_swap(clock):
    model, seen = nn.Sequential(parametrizations.weight_norm(linear()), linear()), []
    model[1].register_load_state_dict_pre_hook(lambda module, *_: seen.append(module))
    check(model, random(1, WIDTH))
    model.load_state_dict(model.state_dict())
    assert seen == [model[1]]
    assert_close(pickle.loads(pickle.dumps(model[0])).weight, model[0].weight)


@pytest.mark.filterwarnings("ignore:Sparse CSC tensor")
def test_sparse_tensors_of_the_model_are_passed_over(clock):
    model = nn.Sequential(linear())
    model.links = nn.Parameter(torch.eye(3).to_sparse())
    model.register_buffer("columns", torch.eye(3).to_sparse_csc())
    assert check(model, random(1, WIDTH)).swapped == ["0"]


def test_a_tied_weight_follows_a_fused_optimiser(clock):
    model, token = nn.Sequential(nn.Embedding(WIDTH, WIDTH), linear()), torch.tensor([3])
    model[0].weight = model[1].weight
    assert check(model, token).swapped == ["1"]
    model(token).sum().backward()
    torch.optim.SGD(model.parameters(), lr=1, fused=True).step()
    with torch.no_grad():
        assert_close(model(token), models.reference(model[0](token), model[0].weight, model[1].bias))


def test_an_encoder_decoder_that_does_not_generate_is_called_as_it_was_given(clock):
    class Classifier(nn.Sequential):
        config = types.SimpleNamespace(is_encoder_decoder=True)
        device, get_encoder = "cpu", None

    assert check(Classifier(linear()), random(1, WIDTH)).swapped == ["0"]


def test_running_the_examples_leaves_no_trace(clock):
    model = nn.Sequential(linear(), nn.BatchNorm1d(WIDTH), nn.Dropout())
    sparsify(model, (random(40, WIDTH),))
    assert int(model[1].num_batches_tracked) == 0
    assert all(module.training and not module._forward_hooks for module in model.modules())
    state = torch.get_rng_state()
    sparsify(model, (random(40, WIDTH),))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@torch.no_grad()
def test_torchs_transformer_which_reads_its_layers_weights(clock):
    model = prune_all(nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 2, WIDTH, batch_first=True), 2)).eval()
    model.layers[0].linear1, model.layers[0].linear2 = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
    x, padding = random(2, 20, WIDTH), torch.arange(20) >= torch.tensor([[20], [9]])
    expected = model(x, src_key_padding_mask=padding)
    assert "nested" in sparsify(model, {"src": x, "src_key_padding_mask": padding}).layers[-1].note
    assert {"layers.1.linear1", "layers.1.linear2"} <= set(check(model, x).swapped)
    assert_close(model(x, src_key_padding_mask=padding)[~padding], expected[~padding])


@pytest.mark.parametrize("build", [models.gpt2, models.llama])
def test_a_language_model_is_tuned_for_decoding_too_and_generates_the_same(build, clock, device):
    model, prompt = build(device), models.tokens(device)
    options = {"max_new_tokens": 4, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    expected = model.generate(prompt, **options)
    report = sparsify(model, {"input_ids": prompt})
    assert len(report.swapped) == 8
    assert all(list(model.get_submodule(name).plans) == [1, 8] for name in report.swapped)
    found = model.generate(prompt, **options)
    assert torch.equal(found.sequences, expected.sequences)
    assert_close(torch.stack(found.logits), torch.stack(expected.logits))


def test_a_tied_head_stays_tied_and_follows_its_embedding(clock):
    model, prompt = models.gpt2(but=()), models.tokens()
    dense = copy.deepcopy(model)
    assert "lm_head" in sparsify(model, (prompt,)).swapped
    model.tie_weights()
    for twin in (model, copy.deepcopy(model), copy.deepcopy(model).double()):
        assert twin.lm_head.weight is twin.transformer.wte.weight
    for twin in (model, dense):
        twin(prompt).logits.square().mean().backward()
        with torch.no_grad():
            twin(prompt)
            twin.transformer.wte.weight *= 2
    assert_close(model.lm_head.weight.grad, dense.lm_head.weight.grad)
    with torch.no_grad():
        assert_close(model(prompt).logits, dense(prompt).logits)


@torch.no_grad()
def test_t5_which_asks_for_its_weights_dtype_and_has_zero_activations(clock):
    from transformers import T5Config, T5ForConditionalGeneration

    sizes = {"d_model": WIDTH, "d_ff": WIDTH, "vocab_size": WIDTH, "d_kv": 32, "num_heads": 2, "num_layers": 1}
    model = T5ForConditionalGeneration(T5Config(**sizes, decoder_start_token_id=0)).eval()
    for name, module in model.named_modules():
        if name.endswith(".wi"):
            module.weight[16:] = 0
    inputs = {"input_ids": models.tokens(), "decoder_input_ids": models.tokens()[:, :1]}
    expected = model(**inputs).logits
    report = sparsify(model, {"input_ids": models.tokens()})
    assert "decoder.block.0.layer.2.DenseReluDense.wo" in report.swapped
    assert list(model.encoder.block[0].layer[1].DenseReluDense.wi.plans) == [8]
    assert_close(model(**inputs).logits, expected)


def test_a_model_that_runs_slower_as_a_whole_is_put_back(monkeypatch):
    delays = []

    class Model(nn.Sequential):
        def __call__(self, x):
            delays.append(1000 * isinstance(self[0], SparseLinear))
            return super().__call__(x)

    monkeypatch.setattr(timing, "time", types.SimpleNamespace(perf_counter=lambda: time.perf_counter() + sum(delays)))
    monkeypatch.setattr(search, "_choose", lambda builder, times, compact: dict.fromkeys(times, ""))
    model = Model(*models.mlp())
    layers = list(model)
    report = check(model, random(1, WIDTH))
    assert list(model) == layers
    assert report.layers[0].note.startswith("put back")


def test_real_times_are_reported_and_remembered(monkeypatch, device):
    weights = [models.pruned(512, 512, device=device, seed=seed) for seed in (1, 2)]

    def times():
        model = nn.Sequential(*(nn.Linear(512, 512) for _ in weights)).to(device, weights[0].dtype)
        model[0].weight.data, model[1].weight.data = weights
        return check(model, random(1, 512, device=device), compact=True).layers[0].timings

    (first,) = times()
    assert 0 < first.dense_seconds < 1
    assert 0 < first.sparse_seconds < 1
    monkeypatch.setattr(timing.Stopwatch, "race", None)
    assert times() == (first,)


@pytest.mark.parametrize(
    ("model", "inputs", "error", "message"),
    [
        ("model", (), TypeError, "torch.nn.Module"),
        (nn.Linear(2, 2), [], ValueError, "at least one call"),
        (nn.Linear(2, 2), "text", TypeError, "tuple of arguments"),
        (nn.Linear(2, 2, device="meta"), (torch.ones(2),), ValueError, "meta device"),
        (nn.Linear(2, 2), (torch.ones(3),), RuntimeError, "shapes|size"),
    ],
)
def test_bad_arguments_are_named(model, inputs, error, message):
    with pytest.raises(error, match=message):
        sparsify(model, inputs)
    assert not getattr(model, "_forward_hooks", None)
