import numpy as np

from scanner.backends.endpoint.likeness import with_our_likeness


def test_words_of_one_subject_are_alike_and_an_unknown_word_is_like_none():
    lexicon = with_our_likeness(["refund", "otter", "payment", "mountain", "щука"])
    likeness = lexicon.likeness([0])
    assert np.argsort(-likeness)[:2].tolist() == [0, 2] and likeness[4] == 0
