"""Reading safetensors, and merging an adapter into them."""
