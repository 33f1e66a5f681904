"""CIDEr-D on token ids, as a training reward."""

import numpy as np
import pytest

from evaluation.metrics.cider import CiderD, Idf
from webapp.errors import UserError

END, A, DOG, RUNS, FAST, CAT, UNSEEN = range(7)
REFERENCES = [[[A, DOG, RUNS, FAST], [A, DOG]], [[A, CAT]]]


@pytest.mark.parametrize(
    ("end", "expected"), [([END], [4.4431, 2.7499, 3.5965, 4.1045]), ([], [5.7696, 3.4868, 4.6282, 5.3130])]
)
def test_worked_example(end, expected):
    cider = CiderD.of([[sentence + end for sentence in image] for image in REFERENCES])
    weightings = [np.array([1, 0, 1]), np.array([0, 1, 1]), None, np.array([0.8, 0.2, 1])]

    scores = [cider.score([[A, DOG, RUNS, *end]], [0], weights)[0] for weights in weightings]

    assert scores == pytest.approx(expected, abs=5e-5)


def test_a_batch_may_repeat_images_in_any_order():
    cider = CiderD.of(REFERENCES)
    captions, images = [[A, CAT], [A, DOG, UNSEEN, UNSEEN], [], [A, DOG], [CAT, 2**31 - 1]], [1, 0, 0, 0, 1]

    one_by_one = [cider.score([caption], [image])[0] for caption, image in zip(captions, images, strict=True)]

    assert cider.score(captions, images).tolist() == pytest.approx(one_by_one)
    assert one_by_one[0] == pytest.approx(5)  # Equal in unigrams and bigrams, with no longer n-grams.


def test_a_stored_idf_scores_one_image_as_within_its_corpus(tmp_path):
    whole = CiderD.of(REFERENCES)
    whole.idf.save(tmp_path / "idf", vocabulary="v1")

    alone = CiderD.of(REFERENCES[:1], Idf.load(tmp_path / "idf", vocabulary="v1"))

    assert alone.score([[A, DOG, RUNS]], [0]) == pytest.approx([4.6282], abs=5e-5)


def test_references_outside_a_stored_idf_count_as_rarest():
    cider = CiderD.of([[[A, UNSEEN]]], CiderD.of(REFERENCES).idf)

    # "a" weighs nothing, and "cat" as much as the unseen word: unigram and bigram cosines are both 1 / sqrt(2).
    assert cider.score([[A, UNSEEN, CAT]], [0]) == pytest.approx([10 * np.exp(-1 / 72) * 2 * 0.5**0.5 / 4])


def test_an_idf_from_another_vocabulary_is_refused(tmp_path):
    CiderD.of(REFERENCES).idf.save(tmp_path / "idf", vocabulary="v1")

    with pytest.raises(UserError, match="another vocabulary"):
        Idf.load(tmp_path / "idf", vocabulary="v2")


def test_weights_must_match_the_references():
    with pytest.raises(ValueError, match="4 weights for 3 references"):
        CiderD.of(REFERENCES).score([[A]], [0], np.ones(4))
