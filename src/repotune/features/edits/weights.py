"""The numbers that choose among proposed edits. benchmarks/untuned_edits.py fits all but the credits."""

# These are the weights of a softmax over a region's proposals and "none of them".
RULE_WEIGHTS = {
    "bias": -6.01,
    "derivations": 0.42,
    "age": -0.5,
    "template": 0.91,
    "analogy": 0.57,
    "uses": 0.04,
    "together": 0.76,
    "old_alike": 1.98,
    "new_alike": 1.09,
    "hunks": -0.53,
    "words": -0.29,
    "longest_lost_word": 0.4,
    "share_repeated": 2.14,
    "unbalances": -2.04,
    "leaves_retired_name": -0.95,
    "undoes": -1.77,
    "support": 0.36,
    "share_explained": 0.63,
    "rewrites_new_line": -3.31,
    "only_adds": -1.11,
    "only_drops": 1.05,
    "repeats_a_line": -1.46,
    "names_alike": 0.76,
    "sibling": 1.56,
    "argument": 0.57,
    "whole": -0.46,
    "rename": -0.45,
    "sources": -0.21,
    "rivals": -0.39,
}

# These are those of a second softmax, over the proposals that the model has read.
JUDGE_WEIGHTS = {
    "bias": -0.18,
    "rules": 0.81,
    "gain": 0.19,
    "kept_gain": 0.47,
}

# A commit seldom makes exactly the edit that these rules guess, so a fit would silence them. Yet they seldom apply
# where nothing is due, and the place is worth showing even if a value must be corrected. So they gain some log odds.
CREDITS = {"sibling": 3.5, "argument": 3.5}

THRESHOLD = 0.14
"""The confidence at which one in twenty regions with nothing due gets an edit."""
