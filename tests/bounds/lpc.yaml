# The minimum and maximum of each metric of the demo.

# The lessons of the opening. Plain LPC's reconstruction error is near the paper's level.
lpc_added_back_db: [-351, -336]
paper_level_kbit: [418, 448]
# FRLS is well behind LPC 10, and barely ahead of LPC on the same two lags.
frls_minus_lpc_db: [-3.7, -3.3]
frls_minus_equal_order_db: [0.1, 0.4]
# Long-term prediction is ahead of LPC 10, LPC 22, LPC 100 and the three-tap pitch predictor.
improved_minus_lpc_db: [2.0, 2.2]
improved_minus_equal_size_db: [1.7, 2.0]
improved_minus_pitch_span_db: [1.5, 1.8]
improved_minus_three_tap_db: [0.6, 1.0]
# The coder ranks the predictors in the same order.
frls_codec_16k_snr_db: [17.1, 17.7]
lpc_codec_16k_snr_db: [21.2, 21.8]
three_tap_codec_16k_snr_db: [22.7, 23.4]
codec_16k_snr_db: [24.2, 24.8]
codec_minus_three_tap_db: [1.1, 1.7]

# The other metrics.
lpc_gain_db: [8.2, 8.5]
frls_gain_db: [4.7, 5.0]
frls_error_db: [-23.5, -21.5]
frozen_frls_snr_db: [3.1, 3.3]
spectrogram_closer_db: [-0.76, -0.61]
spectrogram_closer_after_db: [-0.07, 0.03]
three_tap_gain_db: [9.55, 9.85]
improved_gain_db: [10.3, 10.6]
codec_16k_segmental_db: [22.2, 22.8]
g726_32k_snr_db: [16.4, 17.0]
g726_32k_segmental_db: [20.2, 20.8]
