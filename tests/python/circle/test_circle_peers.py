"""Files from Samsung's exporter, and results from its runtime. Skipped where they are missing."""

import numpy as np
import onert_runner
import pytest
from circle_models import Model, const, random

import twite


def run_onert(path, feeds):
    pytest.importorskip("onert")
    return onert_runner.run_onert(path, feeds)


def networks(nn):
    return {
        "convolutional": lambda: nn.Sequential(
            nn.Conv2d(4, 8, 3, 2, 1),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3, groups=8),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(72, 5),
            nn.Softmax(1),
        ),
        "instance_norm": lambda: nn.Sequential(nn.InstanceNorm2d(4, affine=True), nn.PReLU(4)),
        "perceptron": lambda: nn.Sequential(
            nn.LayerNorm(16), nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16), nn.RMSNorm(16, 1e-5)
        ),
    }


@pytest.mark.parametrize("name", networks(None))
def test_tico_export_matches_pytorch(name, tmp_path):
    tico, torch = pytest.importorskip("tico"), pytest.importorskip("torch")
    torch.manual_seed(0)
    network, x = networks(torch.nn)[name]().eval(), torch.randn(1, 4, 16, 16)
    tico.convert(network, (x,)).save(str(tmp_path / "model.circle"))
    (y,) = twite.Session(tmp_path / "model.circle").run([x.numpy()])
    np.testing.assert_allclose(y, network(x).detach().numpy(), atol=1e-4)


X = random(1, 2, 3, 8)
SINGLES = {
    "RMS_NORM": ([X, const(random(8))], X, "RmsNorm"),
    "ROPE": ([X, random(1, 1, 1, 8), random(1, 1, 1, 8, seed=1)], X, "RoPE"),
}


@pytest.mark.parametrize("name", SINGLES)
def test_operator_matches_onert(name, save):
    model = Model().add(name, *SINGLES[name])
    path = save("model.circle", bytes(model))
    (theirs,) = run_onert(path, model.feeds)
    np.testing.assert_allclose(twite.Session(path).run(model.feeds)[0], theirs, atol=1e-5)


def test_corpus_file_matches_onert(corpus):
    path, x = corpus / "models/small_cnn_f32.circle", random(1, 3, 224, 224)
    (theirs,) = run_onert(path, [x])
    np.testing.assert_allclose(twite.Session(path).run([x])[0], theirs, atol=1e-5)
