"""Random adapters, made and saved by peft."""

import peft

from tests.support.reference import randomize


def adapted(model, folder, untouched="\0", embeddings=False, **settings):
    settings = {"r": 4, "lora_alpha": 6, "target_modules": ["q_proj", "down_proj"]} | settings
    model = peft.get_peft_model(model, peft.LoraConfig(**settings)).eval()
    trained = [
        p for name, p in model.named_parameters() if p.requires_grad and untouched not in name
    ]
    randomize(trained, seed=1)
    model.save_pretrained(folder, save_embedding_layers=embeddings)
    return model
