"""A fitted tree in other forms: words, pictures, SQL, ONNX and a file."""
