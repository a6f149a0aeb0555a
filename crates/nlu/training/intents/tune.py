"""`tune.py MODEL FOLDER` teaches an embedding model to tell requests apart, and writes `weights/adapter-MODEL.bin`."""

import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from encoder import Encoder
from torch import Tensor
from torch.nn import functional


@dataclass
class Model:
    # Where its files are, in a folder such as `BATON_EMBEDDINGS` names.
    graph: str
    tokenizer: str
    first_tuned_layer: int
    # How many times each business is trained on.
    rounds: int
    # The share of what it learns that is kept. A little less than all can do better in other domains.
    strength: float


MODELS = {
    "english": Model("onnx/model_quantized.onnx", "tokenizer.json", first_tuned_layer=0, rounds=7, strength=0.7),
    # The lower layers bring the languages together, and the examples here are all English.
    "multilingual": Model(
        "multilingual/onnx/model_quint8_avx2.onnx",
        "multilingual/tokenizer.json",
        first_tuned_layer=4,
        rounds=4,
        strength=1.0,
    ),
}

MESSAGES_PER_INTENT = 3
LEARNING_RATE = 3e-3
WARM_UP_STEPS = 15
DROPOUT = 0.1
SHARPNESS = 20.0
# A message is taught to have a cosine above this with its own intent, and below it with every other.
THRESHOLD = 0.45
# An intent with examples is nearer to any message than its description alone is.
THRESHOLD_WITH_EXAMPLES = 0.5
EXAMPLES_WEIGHT = 0.5
DEPARTMENT_WEIGHT = 0.3
# Holds each vector near the untuned one. Without this, the model forgets whatever these businesses do not need.
DRIFT_WEIGHT = 5.0

# As in src/intent/wording.rs.
NARRATOR = re.compile(
    r"(?i)^(the \w+|(customer|user|caller)s?) ((is )?(wants?|needs?|asks?|asking|would like)"
    r"( to| for| about| help with)? )?"
)


@dataclass
class Intent:
    headings: list[str]
    messages: list[str]
    department: int


@dataclass
class Business:
    # The headings of each department.
    departments: list[list[str]]
    intents: list[Intent]

    def texts(self) -> list[str]:
        of_intents = [text for intent in self.intents for text in intent.headings + intent.messages]
        return of_intents + [text for headings in self.departments for text in headings]


def read_business(path: Path) -> Business:
    business = Business([], [])
    for line in path.read_text(encoding="utf-8").splitlines():
        heading, *messages = line.removeprefix("# ").split(" | ")
        name, _, description = heading.partition(": ")
        descriptions = list(dict.fromkeys([description, NARRATOR.sub("", description)]))
        if messages:
            headings = [*descriptions, name.replace("_", " ")]
            business.intents.append(Intent(headings, messages, len(business.departments) - 1))
        else:
            business.departments.append(descriptions)
    return business


def ranking_loss(cosines: Tensor, wanted: Tensor, threshold: float) -> Tensor:
    """Each message should choose its own class. With that taken away, it should choose none."""
    messages, classes = cosines.shape
    logits = SHARPNESS * torch.cat([cosines, torch.full((messages, 1), threshold)], dim=1)
    without_own = logits.masked_fill(functional.one_hot(wanted, classes + 1).bool(), -torch.inf)
    none = torch.full_like(wanted, classes)
    return functional.cross_entropy(logits, wanted) + functional.cross_entropy(without_own, none)


def loss_on(business: Business, turn: int, encoder: Encoder, untuned: dict[str, Tensor]) -> Tensor:
    """Each `turn` takes the next few messages of each intent."""
    intents = business.intents
    places = range(turn * MESSAGES_PER_INTENT, (turn + 1) * MESSAGES_PER_INTENT)
    texts = [random.choice(intent.headings) for intent in intents]
    texts += [random.choice(headings) for headings in business.departments]
    texts += [intent.messages[place % len(intent.messages)] for intent in intents for place in places]
    vectors = encoder.embed(texts, DROPOUT)
    sizes = [len(intents), len(business.departments), len(intents) * MESSAGES_PER_INTENT]
    headings, departments, messages = vectors.split(sizes)

    each_intent = torch.arange(len(intents))
    wanted = each_intent.repeat_interleave(MESSAGES_PER_INTENT)
    loss = ranking_loss(messages @ headings.T, wanted, THRESHOLD)
    wanted_departments = torch.tensor([intent.department for intent in intents])[wanted]
    loss += DEPARTMENT_WEIGHT * ranking_loss(messages @ departments.T, wanted_departments, THRESHOLD)
    by_intent = messages.unflatten(0, (len(intents), MESSAGES_PER_INTENT))
    for message in by_intent.unbind(1):
        # The intent's other messages stand for its examples.
        centroids = functional.normalize(headings + by_intent.sum(1) - message)
        with_examples = ranking_loss(message @ centroids.T, each_intent, THRESHOLD_WITH_EXAMPLES)
        loss += EXAMPLES_WEIGHT / MESSAGES_PER_INTENT * with_examples
    drift = 1 - functional.cosine_similarity(vectors, torch.stack([untuned[text] for text in texts]))
    return loss + DRIFT_WEIGHT * drift.mean()


def schedule(businesses: list[Business], rounds: int) -> Iterator[tuple[Business, int]]:
    for turn in range(rounds):
        for business in random.sample(businesses, len(businesses)):
            for intent in business.intents:
                if turn * MESSAGES_PER_INTENT % len(intent.messages) == 0:
                    random.shuffle(intent.messages)
            yield business, turn


def tune(encoder: Encoder, businesses: list[Business], rounds: int) -> None:
    untuned: dict[str, Tensor] = {}
    with torch.no_grad():
        for business in businesses:
            untuned.update(zip(business.texts(), encoder.embed(business.texts()), strict=True))
    steps = rounds * len(businesses)
    optimizer = torch.optim.AdamW(encoder.parameters, lr=LEARNING_RATE)
    rate = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / WARM_UP_STEPS, 1 - step / steps))
    for step, (business, turn) in enumerate(schedule(businesses, rounds), start=1):
        optimizer.zero_grad()
        loss_on(business, turn, encoder, untuned).backward()
        torch.nn.utils.clip_grad_norm_(encoder.parameters, 1.0)
        optimizer.step()
        rate.step()
        if step % 100 == 0:
            print(f"step {step} of {steps}", file=sys.stderr)


def main(name: str, folder: str) -> None:
    random.seed(0)
    torch.manual_seed(0)
    model, here = MODELS[name], Path(__file__).resolve().parent
    encoder = Encoder(f"{folder}/{model.graph}", f"{folder}/{model.tokenizer}", model.first_tuned_layer)
    tune(encoder, [read_business(path) for path in sorted(here.glob("businesses/*.txt"))], model.rounds)
    adapter = b"".join(matrix.adapter_bytes(model.strength) for matrix in encoder.tuned)
    (here.parents[1] / "weights" / f"adapter-{name}.bin").write_bytes(adapter)


if __name__ == "__main__":
    main(*sys.argv[1:])
