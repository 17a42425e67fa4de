"""One package for each rule class: users' data in, a fitted rule out."""
