"""This module makes tiny real tokenizers, models and repositories on the spot."""

import json
import socket
import subprocess
import sys
from functools import cache
from random import Random

import tokenizers
import torch
import transformers
from tokenizers import Regex, decoders, models, pre_tokenizers, trainers

from repotune.core.prompt.blocks import Block
from repotune.core.prompt.tokenizer import Tokenizer

CPU = torch.device("cpu")
END = "<|endoftext|>"
MARKERS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>"]
PATTERNS = {
    "qwen2": (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
        r"|\s+(?!\S)|\s+"
    ),
    "custom": r"\w+|\s+|[^\w\s]+",
}
CHAT_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
NOUNS = ["order", "user", "invoice", "account", "ticket", "report", "parcel", "vendor", "budget", "route", "shift"]
VERBS = ["load", "save", "check", "merge", "close", "print", "sort", "send", "count"]


def source(seed, functions=8):
    """Return Python with habits that a model can learn, and enough chance that no two files are alike."""
    random = Random(seed)
    parts = ["import logging\n"]
    for _ in range(functions):
        verb = random.choice(VERBS)
        noun, other, third = random.sample(NOUNS, 3)
        parts.append(
            f"def {verb}_{noun}({other}, limit={random.randrange(99)}):\n"
            f"    total = database.fetch({other}, {third}_{random.randrange(9)})\n"
            f"    if total is None:\n"
            f'        raise ValueError("missing {noun} {third}")\n'
            f"    logging.info(total, {noun}.{random.choice(VERBS)})\n"
            f"    return total\n"
        )
    return "\n\n".join(parts)


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def repository(root, files=24):
    return write_files(root, {f"app/module_{number}.py": source(number) for number in range(files)})


def git(root, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *who, "-C", root, *arguments], check=True, capture_output=True, text=True).stdout


def commit(root, files):
    """Write and commit the files, and return the commit's name."""
    write_files(root, files)
    if not (root / ".git").exists():
        git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "change")
    return git(root, "rev-parse", "HEAD").strip()


@cache
def _trained(pattern, size):
    backend = tokenizers.Tokenizer(models.BPE())
    if pattern == "smollm":
        steps = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    else:
        split = pre_tokenizers.Split(Regex(PATTERNS[pattern]), "isolated")
        steps = [split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=[END], initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator([*map(source, range(20)), "a\n\n\tb = 12345  # é\n" * 40], trainer)
    return backend.to_str()


def new_tokenizer(special=(), plain=(), pattern="smollm", size=400, **config):
    backend = tokenizers.Tokenizer.from_str(_trained(pattern, size))
    backend.add_special_tokens(list(special))
    backend.add_tokens(list(plain))
    return Tokenizer(json.loads(backend.to_str()), {"eos_token": END, **config})


def model(architecture="llama", rows=400, seed=0, **changes):
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 512}
    if architecture != "gpt2":
        sizes |= {"num_key_value_heads": 2, "head_dim": 32, "intermediate_size": 96, "initializer_range": 0.1}
    settings = {"vocab_size": rows, "tie_word_embeddings": True, "bos_token_id": 0, "eos_token_id": 0} | sizes | changes
    torch.manual_seed(seed)
    made = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(architecture, **settings))
    with torch.no_grad():  # norms and biases start as ones and zeros, which would hide a mix-up
        for parameter in made.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
    return made.eval()


def model_folder(folder, architecture="llama", tokenizer=None, made=None, **changes):
    tokenizer = tokenizer or new_tokenizer()
    if made is None:
        made = model(architecture, **{"rows": tokenizer.size} | changes)
    made.save_pretrained(folder)
    tokenizer.save(folder)
    return folder


def pretrain(made, tokenizer, steps):
    """Train the model to write code like `source`, so that tests see real suggestions."""
    ids = torch.tensor([token for seed in range(100, 160) for token in [*tokenizer.encode(source(seed)), 0]])
    optimizer = torch.optim.AdamW(made.parameters(), 5e-3)
    random = Random(0)
    for _ in range(steps):
        batch = torch.stack([ids[start : start + 256] for start in random.sample(range(len(ids) - 256), 3)])
        made(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return made


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def command(*arguments):
    return [sys.executable, "-m", "repotune", *map(str, arguments)]


def run_command(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300, **options)


def logits_with_blocks(made, ids, blocks):
    """Return the logits after the blocks, from one pass of transformers with the attention mask that they stand for.

    Each block's context stands just before it, in tokens of its own that nothing else attends to.
    """
    tokens = []
    positions = []
    visible = []
    in_prompt = []
    rest = Block((), tuple(ids[sum(len(block.ids) for block in blocks) :]))
    for block in [*blocks, rest]:
        seen = list(in_prompt) if block is rest else []
        for position, token in enumerate(block.as_read, len(in_prompt) - len(block.context)):
            seen.append(len(tokens))
            visible.append(list(seen))
            tokens.append(token)
            positions.append(position)
        in_prompt += seen[len(seen) - len(block.ids) :]
    mask = torch.full((len(tokens), len(tokens)), -torch.inf)
    for row, columns in enumerate(visible):
        mask[row, columns] = 0
    with torch.no_grad():
        output = made(torch.tensor([tokens]), attention_mask=mask[None, None], position_ids=torch.tensor([positions]))
    return output.logits[0, len(tokens) - len(rest.ids) :]


def grown(root, commits=30, files=24):
    """Make a repository in which each commit adds a function with its own number, to the middle of two files."""
    repository(root, files)
    names = [commit(root, {})]
    for number in range(commits):
        changed = {}
        for place in (number % files, (number + 7) % files):
            name = f"app/module_{place}.py"
            above, _, below = (root / name).read_text().partition("\n\ndef ")
            new = f"def step_{number}_{place}(order):\n    return database.fetch(order, mark_{number}_{place})\n"
            changed[name] = f"{above}\n\n{new}\n\ndef {below}"
        names.append(commit(root, changed))
    return names
