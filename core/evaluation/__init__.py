"""The criteria of one model: samples until each is precise enough, then judges it."""
