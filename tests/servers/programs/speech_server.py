"""A speech model's front end, on the CPU: trim the silence, resample, and take a mel spectrogram."""

import librosa
import numpy as np
from serving import serve

RECORDED_RATE = 44100
MODEL_RATE = 16000
BANDS = 128


def run() -> dict[str, object]:
    """Listens to one second of 440 Hz between two silences."""
    tone = np.sin(2 * np.pi * 440 * np.arange(RECORDED_RATE) / RECORDED_RATE)
    sound, _ = librosa.effects.trim(np.pad(tone, RECORDED_RATE).astype("float32"))
    sound = librosa.resample(sound, orig_sr=RECORDED_RATE, target_sr=MODEL_RATE)
    spectrogram = librosa.feature.melspectrogram(y=sound, sr=MODEL_RATE, n_mels=BANDS)
    centres = librosa.mel_frequencies(BANDS + 2, fmax=MODEL_RATE / 2)[1:-1]
    loudest = centres[spectrogram.sum(axis=1).argmax()]
    return {"device": "cpu", "seconds": len(sound) / MODEL_RATE, "hertz": float(loudest)}


serve(run)
