from core.errors import suggest

QUESTION = "How satisfied were you with the help that you received during your last visit to %s?"


def test_a_long_name_is_offered_for_a_near_miss_only():
    known = ["age", QUESTION % "the clinic", QUESTION % "the pharmacy"]
    assert suggest(QUESTION % "the farmacy", known) == f" Did you mean '{known[2]}'?"
    assert suggest("z" * 80, known) == ""


def test_the_nearest_of_many_anagrams_is_offered():
    known = [f"gene_{number}" for number in range(10_000)]
    assert suggest("gene4321", known) == " Did you mean 'gene_4321'?"
