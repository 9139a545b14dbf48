"""The results of Merrild, Rasmussen and Risi, "HyperNTM: Evolving Scalable Neural Turing Machines
through HyperNEAT", Tables 1 to 3. A chain lists the sizes that a lineage was evolved at."""

from typing import NamedTuple

Key = tuple[str, tuple[int, ...]]  # a recipe, and a chain


class Published(NamedTuple):
    runs: int
    solved: int
    generalise: int
    mean_generations: float | None = None
    sd_generations: float | None = None


TRAINING: dict[Key, Published] = {
    ("paper-seeded", (1,)): Published(20, 20, 20, 1055.8, 1147.4),
    ("paper-seeded", (3,)): Published(20, 5, 5, 4454.8, 3395.8),
    ("paper-seeded", (5,)): Published(20, 6, 5, 2695.5, 2666.5),
    ("paper-seeded", (9,)): Published(20, 8, 5, 1523.25, 2004.1),
    ("paper-unseeded", (1,)): Published(20, 20, 20, 1481.45, 1670.8),
    ("paper-unseeded", (3,)): Published(20, 2, 2, 4395.5, 388.2),
    ("paper-unseeded", (5,)): Published(20, 0, 0),
    ("paper-unseeded", (9,)): Published(20, 0, 0),
    ("paper-neat", (1,)): Published(20, 20, 19, 281, 336.3),
    ("paper-neat", (3,)): Published(20, 19, 19, 2140.5, 1594.4),
    ("paper-neat", (5,)): Published(20, 12, 11, 3213.4, 2254.2),
    ("paper-neat", (9,)): Published(20, 0, 0),
}

TRANSFER: dict[Key, Published] = {
    ("paper-seeded", (3, 5)): Published(20, 12, 6, 434.1, 574.6),
    ("paper-seeded", (3, 9)): Published(20, 16, 2, 1150.3, 2935.9),
    ("paper-seeded", (5, 9)): Published(24, 23, 11, 58.9, 129.2),
    ("paper-seeded", (3, 5, 9)): Published(24, 23, 8, 588, 1992),
    ("paper-seeded", (5, 17)): Published(20, 18, 12, 258.9, 301.3),
    ("paper-seeded", (9, 17)): Published(24, 24, 12, 89.3, 235.9),
    ("paper-seeded", (5, 9, 17)): Published(20, 20, 17, 36.25, 47.5),
    ("paper-seeded", (9, 33)): Published(24, 23, 17, 94, 217),
    ("paper-seeded", (9, 17, 33)): Published(24, 24, 19, 456.5, 2002.4),
}

# The champions that were tried at 1,000 bits, and those that scaled.
SCALING = {("paper-seeded", (9,)): (8, 2), ("paper-seeded", (9, 17)): (24, 7)}

# Section 5's Mann-Whitney tests: the better group and the worse, each as (recipe, chain); the
# measure; and the p-value as printed.
FINDINGS = [
    (("paper-neat", (3,)), ("paper-seeded", (3,)), "testing", "< 0.0001"),
    (("paper-seeded", (9,)), ("paper-neat", (9,)), "testing", "< 0.00001"),
    (("paper-seeded", (5, 9)), ("paper-seeded", (9,)), "fitness", "< 0.001"),
    (("paper-seeded", (3, 5, 9)), ("paper-seeded", (9,)), "fitness", "< 0.001"),
    (("paper-seeded", (3, 9)), ("paper-seeded", (9,)), "fitness", "> 0.05"),
]
