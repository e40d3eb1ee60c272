"""Streaming models, whose state goes round through inputs and outputs, against ONNX Runtime."""

import wave

import numpy as np
import onnxruntime
import pytest

import twite

FRAMES = 200


def windows(corpus, size, hop):
    with wave.open(str(corpus / "audio/yamnet_speech.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    looped = np.resize(samples, size + hop * (FRAMES - 1))
    return np.lib.stride_tricks.sliding_window_view(looped, size)[::hop]


def silero(corpus):
    frames = [window[None].copy() for window in windows(corpus, 576, 512)]
    return frames, [(2, 1, 128)], [np.array(16000)]


def gtcrn(corpus):
    spectra = np.fft.rfft(windows(corpus, 512, 256) * np.hanning(512) ** 0.5).astype(np.complex64)
    frames = [spectrum.view(np.float32).reshape(1, 257, 1, 2) for spectrum in spectra]
    return frames, [(2, 1, 16, 16, 33), (2, 3, 1, 1, 16), (2, 1, 33, 16)], []


def stream(run, frames, state_shapes, settings):
    states = [np.zeros(shape, np.float32) for shape in state_shapes]
    for frame in frames:
        outputs = run([frame, *states, *settings])
        states = outputs[1:]
        yield outputs


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("name", "signal"), [("silero_vad_f32", silero), ("gtcrn_stream_f32", gtcrn)]
)
def test_frames_match_and_again_after_reset(corpus, name, signal, threads):
    path = corpus / f"models/{name}.onnx"
    peer = onnxruntime.InferenceSession(path)
    names = [info.name for info in peer.get_inputs()]
    inputs = signal(corpus)
    expected = list(stream(lambda x: peer.run(None, dict(zip(names, x, strict=True))), *inputs))
    assert len(expected) == FRAMES
    assert np.ptp([outputs[0] for outputs in expected]) > 0.5

    session = twite.Session(path, threads=threads)
    for _ in range(2):
        for frame, outputs in enumerate(stream(session.run, *inputs)):
            for a, e in zip(outputs, expected[frame], strict=True):
                # On gtcrn, the peer is itself 1.4e-4 from the reference kernels, which work in f64.
                tolerance = 4e-4 * max(np.abs(e).max(), 0.1)
                np.testing.assert_allclose(a, e, 0, tolerance, err_msg=f"frame {frame}")
        session.reset()
