import librosa
import numpy as np

from speechlab.audio import RATE, spectra


def test_compute_stft_matches_librosa(speech):
    expected = librosa.stft(speech, n_fft=400, hop_length=160, center=False).T
    stft = spectra.compute_stft(speech, spectra.make_hann_window(400), 160)
    np.testing.assert_allclose(stft, expected, atol=1e-4)


def test_compute_mel_power_matches_librosa(speech):
    # librosa centers the window of 400 samples in the frame of 512.
    expected = librosa.feature.melspectrogram(
        y=np.pad(speech, 56),
        sr=RATE,
        n_fft=512,
        win_length=400,
        hop_length=160,
        n_mels=40,
        center=False,
    ).T
    np.testing.assert_allclose(spectra.compute_mel_power(speech), expected, rtol=1e-3, atol=1e-8)
