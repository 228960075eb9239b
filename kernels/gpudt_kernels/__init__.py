"""The back ends of gpudt and the formulas they share."""
