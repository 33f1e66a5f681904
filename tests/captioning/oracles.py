"""The networks and beam search as the papers write them: one image, one caption and one word at a time."""

import torch
from torch.nn import functional

from captioning.networks.vocabulary import END, UNKNOWN


def att2in2(network, features, words):
    """The log-probabilities that follow the start and each of `words`."""
    width = network.project.out_features
    regions = network.project(features).relu()
    h = c = regions.new_zeros(width)
    rows = []
    for word in [END, *words]:
        recurrent, query = network.recurrent(h).split([5 * width, width])
        context = network.score(torch.tanh(network.keys(regions) + query))[:, 0].softmax(dim=0) @ regions
        i, f, o, z1, z2 = (network.word_gates(network.embedding.weight[word].relu()) + recurrent).chunk(5)
        first, second = network.context_gates(context).chunk(2)
        c = f.sigmoid() * c + i.sigmoid() * torch.maximum(z1 + first, z2 + second)
        h = o.sigmoid() * c.tanh()
        rows.append(network.output(h).log_softmax(dim=0))
    return torch.stack(rows)


def aoanet(network, features, words):
    def attend(queries, keys, values):
        heads = zip(*(each.chunk(network.heads, dim=-1) for each in (queries, keys, values)), strict=True)
        return torch.cat([(q @ k.T / k.shape[1] ** 0.5).softmax(dim=-1) @ v for q, k, v in heads], dim=-1)

    regions = network.project(features).relu()
    for layer in network.refiners:
        z = layer.norm(regions)
        attended = attend(*layer.queries_keys_values(z).chunk(3, dim=1))
        regions = regions + functional.glu(layer.gate(torch.cat([attended, z], dim=1)))
    regions = network.region_norm(regions)
    values, keys = network.values_and_keys(regions).chunk(2, dim=1)
    from_image, from_state = network.recurrent.weight.chunk(2, dim=1)
    lstm = torch.cat([network.word_gates.weight, from_image], dim=1), from_state
    h = c = context = regions.new_zeros(1, regions.shape[1])
    rows = []
    for word in [END, *words]:
        inputs = torch.cat([network.embedding.weight[word].relu()[None], regions.mean(dim=0) + context], dim=1)
        h, c = torch.lstm_cell(inputs, (h, c), *lstm, network.word_gates.bias, network.recurrent.bias)
        attended = attend(network.query(network.query_norm(h)), keys, values)
        context = functional.glu(network.gate(torch.cat([attended, h], dim=1)))
        rows.append(network.output(context[0]).log_softmax(dim=0))
    return torch.stack(rows)


PLAIN = {"att2in2": att2in2, "aoanet": aoanet}


def log_likelihood(plain, network, features, tokens):
    return plain(network, features, tokens[:-1])[range(len(tokens)), tokens].sum()


def beam_search(next_word, beam, max_words):
    """Sorts every extension, and never stops early. `next_word` gives the log-probabilities after a prefix."""
    live, finished = [(0.0, ())], []
    for position in range(max_words):
        extensions = [
            (total + score, (*words, word))
            for total, words in live
            for word, score in enumerate(next_word(words))
            if word != UNKNOWN and (position or word != END)
        ]
        best = sorted(extensions, reverse=True)[:beam]
        finished += [each for each in best if each[1][-1] == END]
        live = [each for each in best if each[1][-1] != END]
    return sorted(finished + live, reverse=True)[:beam]
