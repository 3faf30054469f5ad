"""The networks that LMBF-Net's paper measures itself against, written from their papers' layer lists.

Each maps an image (N, H, W, 3), with H and W divisible by 32, to features at the same size. `keras_lmbf.model`
adds the output layer.
"""
