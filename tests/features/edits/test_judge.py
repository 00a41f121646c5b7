"""Next edits without training. In a scene, `«old→new»` has just been made and `‹old→new›` is due."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import copying, expecting

from repotune.features.edits.changes import Change, EditContext, changes_between
from repotune.features.edits.elsewhere import regions_elsewhere
from repotune.features.edits.judge import Judge
from repotune.features.edits.parameters import with_new_arguments
from repotune.features.edits.proposals import proposals
from repotune.features.edits.siblings import with_new_members
from repotune.features.edits.spellings import respell
from repotune.features.edits.weights import THRESHOLD

_MADE = re.compile(r"«(.*?)→(.*?)»", re.DOTALL)
_DUE = re.compile(r"‹(.*?)→(.*?)›", re.DOTALL)

SCENES = {
    "local.py": """def price(items):
    «total→amount» = 0
    for item in items:
        ‹total→amount› += item.price
    return round(‹total→amount›, 2)

def weight(items):
    total = sum(item.weight for item in items)
    return total
""",
    "local.go": """func Price(items []Item) int {
\t«n→count» := 0
\tfor range items {
\t\t‹n→count›++
\t}
\treturn ‹n→count›
}

func Twice(n int) int { return 2 * n }
""",
    "local.rs": """fn read(path: &Path) -> String {
    let mut «buf→contents» = String::new();
    open(path).read_to_string(&mut ‹buf→contents›).unwrap();
    ‹buf→contents›
}
""",
    "local.ts": """function greet(«user→person»: User): string {
  const name = ‹user→person›.name;
  return name + ‹user→person›.title;
}
function leave(user: User) {}
""",
    "local.java": """class Cart {
    int price() {
        int «total→amount» = base;
        ‹total→amount› += tax;
        return ‹total→amount›;
    }
    int twice(int total) { return 2 * total; }
}
""",
    "field.py": """class Stack:
    def __init__(self):
        self.«items→entries» = []

    def push(self, item):
        self.‹items→entries›.append(item)
""",
    "field.go": """type Server struct {
\t«addr→address» string
}

func (s *Server) Listen() error {
\treturn listen(s.‹addr→address›)
}
""",
    "field.rs": """struct Pool {
    «size→capacity»: usize,
}

impl Pool {
    fn is_full(&self) -> bool {
        self.used == self.‹size→capacity›
    }
}
""",
    "field.ts": """class Timer {
  private «delay→interval» = 100;

  start() {
    setTimeout(this.tick, this.‹delay→interval›);
  }
}
""",
    "parameter.py": """def fetch(url«→, timeout»):
    return get(url)

def main(address, timeout):
    page = fetch(address‹→, timeout›)
""",
    "keyword.py": """class Client:
    def fetch(self, url«→, retries=3»):
        return get(url)

    def load(self, retries):
        return self.fetch(self.home‹→, retries=retries›)
""",
    "parameter.go": """func fetch(«→ctx context.Context, »url string) error {
\treturn get(url)
}

func run(ctx context.Context) error {
\treturn fetch(‹→ctx, ›join(host, "a, b"))
}
""",
    "parameter.rs": """fn render(page: &Page«→, width: usize») -> String {
    page.text()
}

fn show(home: &Page, width: usize) {
    print(render(home‹→, width›));
}
""",
    "parameter.ts": """function send(headers: Map<string, string>«→, signal: AbortSignal»): void {
  post(headers);
}

function submit(signal: AbortSignal) {
  send(
    defaults,‹→
    signal,›
  );
}
""",
    "parameter.java": """class Mail {
    void send(String text«→, boolean urgent») {
        post(text);
    }
    void greet(boolean urgent) {
        send("Hello"‹→, urgent›);
    }
}
""",
    "member.py": """class User:
    name: str
    email: str«→
    phone: str»

    def to_dict(self):
        return {
            "name": self.name,
            "email": self.email,‹→
            "phone": self.phone,›
        }
""",
    "list.py": """class Color(Enum):
    RED = 1
    GREEN = 2«→
    BLUE = 3»

ALL = [Color.RED, Color.GREEN‹→, Color.BLUE›]
""",
    "member.go": """type Options struct {
\tHost string
\tPort int«→
\tUser string»
}

func (o *Options) Copy(from Options) {
\to.Host = from.Host
\to.Port = from.Port‹→
\to.User = from.User›
}
""",
    "member.rs": """enum Level {
    Info,
    Warn,«→
    Error,»
}

fn name(level: Level) -> &'static str {
    match level {
        Level::Info => "info",
        Level::Warn => "warn",‹→
        Level::Error => "error",›
    }
}
""",
    "member.ts": """type Shape = "circle" | "square"«→ | "triangle"»;

function draw(shape: Shape) {
  switch (shape) {
    case "circle":
      return drawCircle();
    case "square":
      return drawSquare();‹→
    case "triangle":
      return drawTriangle();›
  }
}
""",
    "member.java": """class Point {
    private int left;
    private int top;«→
    private int depth;»

    void copy(Point other) {
        this.left = other.left;
        this.top = other.top;‹→
        this.depth = other.depth;›
    }
}
""",
}


def versions(scene):
    """Return the file before the edit that was just made, after it, and after the one that is due."""
    return _version(scene, 1, 1), _version(scene, 2, 1), _version(scene, 2, 2)


def context_of(scene):
    """Return the context of a scene, whose region is the whole file."""
    before, now, _ = versions(scene)
    return EditContext(now, 0, len(now), 0, "", tuple(changes_between(before, now)))


def _version(scene, made, due):
    return _DUE.sub(rf"\{due}", _MADE.sub(rf"\{made}", scene))


@pytest.fixture(scope="module")
def judge():
    return Judge(copying().engine)


@pytest.mark.parametrize("name", SCENES)
def test_the_due_edit_is_offered_and_then_nothing_more_of_its_kind(name, judge):
    before, now, after = versions(SCENES[name])
    context = context_of(SCENES[name])
    assert judge.rewrite(context, 0).text == after
    assert Judge(expecting(after).engine).rewrite(context, THRESHOLD).text == after
    history = [*changes_between(before, now), *changes_between(now, after)]
    assert not [found for found in proposals(history, after) if found.kinds & {"sibling", "argument"}]


def test_a_model_that_expects_the_present_text_turns_a_proposal_down():
    _, now, after = versions(SCENES["local.rs"])
    context = context_of(SCENES["local.rs"])
    assert Judge(expecting(after).engine).rewrite(context, THRESHOLD).text == after
    assert Judge(expecting(now).engine).rewrite(context, THRESHOLD).text == now


def test_the_model_is_not_asked_where_no_rule_applies():
    engine = copying().engine
    engine.model.decoder.forward = lambda feeds: pytest.fail("The model was asked.")
    context = EditContext.at_cursor("count = 1\n", "stop()\n", "", [Change("n = 1\n", "count = 1\n")])
    assert Judge(engine).rewrite(context, 0).text == context.region


def test_a_prompt_is_cut_to_a_short_context():
    engine = copying().engine
    engine.context = 24
    lengths = []
    forward = engine.model.decoder.forward

    def measured(feeds):
        lengths.extend(len(feed.cache.ids) + len(feed.ids) for feed in feeds)
        return forward(feeds)

    engine.model.decoder.forward = measured
    assert Judge(engine).rewrite(context_of(SCENES["field.py"]), 0).text == versions(SCENES["field.py"])[2]
    assert max(lengths) <= 24


@pytest.mark.parametrize(
    ("old", "new", "region", "expected"),
    [
        ("def f(a, b):", "def f(a):", "f(1, g(2, 3))\nf(1, b=2)\nf(1)", "f(1)\nf(1)\nf(1)"),
        ("def f():", "def f(a):", "f()\nf(a)\nof()", "f(a)\nf(a)\nof()"),
        ("def f(a, **rest):", "def f(a, b=1, **rest):", "f(1, **more)", "f(1, b=b, **more)"),
        ("def f(a):", "def f(a, b):", "f(a=')')\ndef f(c):", "f(a=')', b=b)\ndef f(c):"),
        ("fn f(&self) {", "fn f(&self, mut a: u8) {", "x.f();", "x.f(a);"),
        ("func (s *S) f(a int) {", "func (s *S) f(a int, b bool) {", "if s.f(1) {", "if s.f(1, b) {"),
        ("int f(int a) {", "int f(int a, char *b) {", "f(1);\nf(1,", "f(1, b);\nf(1,"),
    ],
)
def test_calls_follow_their_definition(old, new, region, expected):
    assert list(with_new_arguments(Change(old + "\n", new + "\n"), region + "\n")) == [expected + "\n"]


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ("f(\n  RED,\n  GREEN\n)\n", ["f(\n  RED,\n  GREEN,\n  BLUE\n)\n"]),
        (
            "if c == RED:\n  a()\nelif c == GREEN:\n  b()\n",
            ["if c == RED:\n  a()\nelif c == GREEN:\n  b()\nelif c == BLUE:\n  b()\n"],
        ),
        ("paint(GREEN)\n", []),
        ("RED.mix()\npaint(GREEN)\n", []),
        ("# RED, GREEN\n", []),
        ("all = [BLUE, RED, GREEN]\n", []),
    ],
)
def test_a_member_is_added_only_to_a_list_of_its_siblings_that_lacks_it(region, expected):
    [change] = changes_between("RED = 1\nGREEN = 2\n", "RED = 1\nGREEN = 2\nBLUE = 3\n")
    assert list(with_new_members(change, region)) == expected


def test_a_name_is_replaced_in_each_spelling_but_not_within_a_word():
    text = "max_size maxSize getMaxSize MAX_SIZE_KB max_sizes"
    assert respell({"max_size": "min_age"}, text) == "min_age minAge getMinAge MIN_AGE_KB max_sizes"


@pytest.mark.parametrize("name", ["field.go", "parameter.rs", "member.go", "member.ts"])
def test_a_place_far_from_the_cursor_is_found(name, judge):
    scene = SCENES[name].replace("\n\n", "\n" + "\n// Nothing is here.\n" * 20 + "\n", 1)
    here = context_of(scene).moved_to(0)
    assert judge.rewrite(here, THRESHOLD).text == here.region
    there = regions_elsewhere(here)[0]
    assert there.rewritten(judge.rewrite(there, THRESHOLD).text) == versions(scene)[2]


def test_a_renamed_local_leads_no_further_than_its_function():
    steps = "    step()\n" * 20
    scene = f"def f():\n    «n→count» = 0\n{steps}    return ‹n→count›\n{steps}def g(n):\n    return n\n"
    _, now, after = versions(scene)
    here = context_of(scene).moved_to(0)
    assert [there.cursor for there in regions_elsewhere(here)] == [now.index("return n") + len("return ")]
    finished = EditContext.at_cursor("", after, "", [*here.history, *changes_between(now, after)])
    assert regions_elsewhere(finished) == []


PIECES = st.sampled_from(["def ", "f", "(", ")", ", ", "a", "b", "é", " = ", "\n", "    ", '"', "{", ":", "\\", "$"])
TEXTS = st.lists(PIECES, max_size=30).map("".join)


@settings(max_examples=200, deadline=None)
@given(start=TEXTS, old=TEXTS, new=TEXTS, rest=TEXTS)
def test_any_text_gets_whole_lines_back(judge, start, old, new, rest):
    history = changes_between(start + old + rest, start + new + rest)
    here = EditContext.at_cursor(start + new, rest, "", history)
    for context in [here, *regions_elsewhere(here)]:
        text = judge.rewrite(context, 0).text
        assert text == context.region or text.endswith("\n")
