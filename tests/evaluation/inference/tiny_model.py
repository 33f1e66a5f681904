"""A real, untrained NLI model that is small enough to build in a test."""

import string

SENTENCE = "the small brown dog runs on grass with a red ball in park man cat sleeps"
WORDS = SENTENCE.split()
LABELS = ("neutral", "ENTAILMENT", "contradiction")


def save_tiny_model(folder, labels=LABELS, architecture="bert", seed=0):
    import torch
    import transformers

    torch.manual_seed(seed)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys([*WORDS, *string.ascii_lowercase])]
    tokenizer = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)})
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=64,
        pad_token_id=0,
        initializer_range=0.3,
        id2label=dict(enumerate(labels)),
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    # Centre the labels, so that probabilities fall on both sides of the threshold.
    with torch.no_grad():
        sample = tokenizer([" ".join(WORDS[:i]) for i in range(1, 17)], WORDS, padding=True, return_tensors="pt")
        [*model.classifier.parameters()][-1].sub_(model(**sample).logits.mean(dim=0))
    model.save_pretrained(folder)
    return str(folder)
