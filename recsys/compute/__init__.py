"""Kernels and matrix methods: arrays in, arrays out."""
