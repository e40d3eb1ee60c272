"""A Piper voice, whose audio has a length that the data decides, against ONNX Runtime."""

import numpy as np
import onnxruntime

import twite

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
START, PAD, END = 1, 0, 2

# "Hello world", as the voice numbers its phonemes.
PHONEMES = [20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 3]


def utterance(length):
    padded = [(phoneme, PAD) for phoneme in np.resize(PHONEMES, length)]
    ids = np.array([[START, PAD, *np.ravel(padded), END]], np.int64)
    without_noise = np.float32([0, 1, 0])
    return {"input": ids, "input_lengths": np.int64([ids.size]), "scales": without_noise}


def test_a_voice_gives_the_same_audio(hub):
    path = hub("rhasspy/piper-voices", VOICE)
    session, peer = twite.Session(path), onnxruntime.InferenceSession(path)
    sizes = set()
    for length in (13, 2, 30, 13):
        (audio,), (expected,) = session.run(utterance(length)), peer.run(None, utterance(length))
        assert audio.shape == expected.shape
        assert np.linalg.norm(audio - expected) < 1e-3 * np.linalg.norm(expected)
        sizes.add(audio.size)
    assert len(sizes) == 3
