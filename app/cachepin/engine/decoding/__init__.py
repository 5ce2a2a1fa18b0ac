"""From the model's logits to a reply."""
