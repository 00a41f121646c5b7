"""Each case is a file with a suggestion in « », and with what accepting it must add in ⟦ ⟧."""

import pytest
from importing import check, index_of

PYTHON = {
    "src/shop/__init__.py": "from .cart import Cart\n",
    "src/shop/cart.py": (
        "import json\nimport numpy as np\nfrom pathlib import Path\n\nclass Cart: ...\nclass Coupon: ...\n"
    ),
    "src/shop/pay/card.py": "import os.path\nfrom typing import Any\n\nfrom ..cart import Cart\n\nos.path.join(Cart)\n",
    "src/shop/log.py": "import datetime\n\nlogger = 1\nclass Twice: ...\ndatetime.date.today()\n",
    "src/shop/stock.py": "from datetime import datetime\n\nclass Twice: ...\ndatetime.now()\n",
    "src/shop/lazy.py": 'def f():\n    import torch\n\nTEXT = """\nimport yaml\n"""\n',
    "tests/test_cart.py": "from shop import Cart\n",
}
TYPESCRIPT = {
    "package.json": "{}\n",
    "src/cart.ts": "export class Cart {}\nexport interface Item {}\nexport function total() {}\n",
    "src/ui/button.tsx": "export default function Button() {}\n",
    "src/ui/page.tsx": (
        "import React, { useState } from 'react'\nimport * as fs from 'node:fs'\nimport { Cart } from '../cart'\n"
        "import type { Item } from '../cart'\nimport Button from './button'\nimport { sum as add } from '../math'\n"
    ),
    "tools/package.json": '{"dependencies": {"react": "19"}}\n',
    "tools/run.ts": "import { z } from 'zod';\n",
}
GO = {
    "go.mod": "module example.com/shop\n",
    "cart/cart.go": (
        'package cart\n\nimport (\n\t"fmt"\n\t"math/rand"\n\n\tyml "gopkg.in/yaml.v3"\n)\n\nvar n = rand.Intn(3)\n'
    ),
    "cart/log.go": "package cart\n\nvar (\n\tlog = newLog()\n)\n",
    "pay/pay.go": (
        'package pay\n\nimport (\n\t"crypto/rand"\n\t"log"\n\t"strings"\n)\n\nvar r = rand.Reader\n\nfunc Charge() {}\n'
    ),
    "pay/internal/key/key.go": "package key\n\nfunc New() {}\n",
}
RUST = {
    "core/Cargo.toml": '[package]\nname = "shop-core"\n[dependencies]\nserde = "1"\n',
    "core/src/lib.rs": "pub mod cart;\npub struct Shop;\npub struct Till;\n",
    "core/src/cart/mod.rs": (
        "use std::{fmt, io::{self, Read, Write}};\nuse serde::Serialize;\npub struct Cart;\nio::stdin();\n"
    ),
    "core/src/cart/item.rs": "use super::Cart;\n#[cfg(unix)]\nuse std::os::unix::Pipe;\npub fn price() {}\n",
    "app/Cargo.toml": '[package]\nname = "app"\n[dependencies]\nshop-core = { path = "../core" }\n',
    "app/src/main.rs": "use shop_core::Shop;\n",
}
JAVA = {
    "src/main/java/shop/Cart.java": (
        "package shop;\n\nimport java.util.List;\nimport java.util.Map;\n\npublic class Cart {}\n"
    ),
    "src/main/java/shop/pay/Card.java": (
        "package shop.pay;\n\nimport shop.Cart;\nimport shop.Cart.Line;\n\npublic class Card {}\n"
    ),
    "src/test/java/shop/CartTest.java": (
        "package shop;\n\nimport static org.junit.Assert.assertTrue;\n\nclass CartTest {}\n"
    ),
}


def cases(files, by_path):
    index = index_of(files)
    return [pytest.param(index, path, text, id=f"{path}:{text}") for path, texts in by_path.items() for text in texts]


PYTHON_CASES = {
    "src/shop/new.py": [
        "⟦import numpy as np\n\n⟧x = «np.zeros(3)»\n",
        "⟦import json\n\n⟧x = json.«dumps(1)»\n",
        "⟦from pathlib import Path\n\n⟧x = Pa«th()»\n",
        '#!/usr/bin/env python\n"""Doc."""⟦\n\nimport json⟧\n\nx = «json.dumps(1)»\n',
        "# Licence⟦\n\nimport json⟧\n\n# The answer\nx = «json.dumps(1)»\n",
        "from __future__ import annotations⟦\n\nimport json⟧\n\nx = «json.dumps(1)»\n",
        "import abc⟦\nimport json⟧\nimport sys\n\nimport torch\n\nx = «json.dumps(1)»\n",
        "import abc\n\n⟦import numpy as np\n⟧# Why\nimport torch\n\nx = «np.ones(1)»\n",
        "import sys\nimport abc⟦\nimport json⟧\n\nx = «json.dumps(1)»\n",
        "from typing import ⟦Any, ⟧cast\n\nx: «Any = 1»\n",
        "from pathlib import (\n    A,  # why⟦\n    Path,⟧\n)\n\nx = «Path()»\n",
        "⟦import json\nfrom pathlib import Path\n\nimport numpy as np\n\n⟧x = «np.load(Path(json.dumps(1)))»\n",
        "import sys⟦\n\nfrom .cart import Cart, Coupon⟧\n\nx = «Cart(Coupon())»\n",
        "⟦import os.path\n\n⟧x = «os.path.isdir(y)»\n",
        "⟦from datetime import datetime\n\n⟧x = «datetime.now()»\n",
        "⟦import datetime\n\n⟧x = «datetime.date(1)»\n",
        "⟦import json\n\n⟧x = f'{«json.dumps(1)»}'\n",
        "⟦import json\n\n\n⟧def f():\n    print(«json.dumps(»\n\ndef g():\n    pass\n",
        "⟦import json\n\n⟧f(json=1)\nx = «json.dumps(1)»\n",
        "x = «datetime.other»\n",
        "x = «Twice(logger, torch.ones, yaml.load, print)»\n",
        "x = «self.json.dumps('Path', Any=1)  # np.zeros»\n",
        'x = "a «Path(»\n',
        '"""About «Path(x)»\n',
        "def f(json):\n    return «json.dumps(1)»\n",
        "x = f(«Path(»\n\ndef Path():\n    pass\n",
        "for «json in x:»\n",
        "def f(«json, »\n",
        "«json»\n",
        "try:\n    import ujson as json\nexcept ImportError:\n    pass\nx = «json.dumps(1)»\n",
        "from os import *\nx = «Path()»\n",
        "from other import «Path»\n",
        "def f():\n    from other import (\n        A,\n        «Path,»\n",
        "from other import (\n    «Path,»\n",
    ],
    "src/shop/pay/deep/new.py": ["⟦from ...cart import Cart\n\n⟧x = «Cart()»\n"],
    "tests/test_new.py": [
        "⟦from shop import Cart\n\n⟧x = «Cart()»\n",
        "⟦from shop.cart import Coupon\n\n⟧x = «Coupon()»\n",
    ],
}
TYPESCRIPT_CASES = {
    "src/new.tsx": [
        "⟦import { Cart } from './cart'\n\n⟧const c = «new Cart()»\n",
        "⟦import type { Item } from './cart'\n\n⟧let item: «Item[]»\n",
        "⟦import * as fs from 'node:fs'\n\n⟧«fs.readFileSync(x)»\n",
        "⟦import { sum as add } from './math'\n\n⟧const n = «add(1, 2)»\n",
        "'use client'⟦\n\nimport Button from './ui/button'⟧\n\nconst b = «<Button />»\n",
        'import a from "a";⟦\nimport { Cart } from "./cart";⟧\nimport z from "./z";\n\nconst c = «new Cart()»;\n',
        'import {a} from "./a.js";⟦\nimport {total} from "./cart.js";⟧\n\nconst n = «total()»;\n',
        "import { a } from './a.mts'⟦\nimport { total } from './cart.ts'⟧\n\nconst n = «total()»\n",
        "import { Cart⟦, total⟧ } from './cart'\n\nconst n = «total(»\n",
        "import { Cart } from './cart'⟦\nimport type { Item } from './cart'⟧\n\nlet item: «Item»\n",
        "import { type A⟦, type Item⟧ } from './cart'\n\nlet item: «Item»\n",
        "import type { Item } from './cart'⟦\nimport { Cart } from './cart'⟧\n\nconst c = «new Cart()»\n",
        "import React⟦, { useState }⟧ from 'react'\n\nconst s = «useState(0)»\n",
        "import ⟦React, ⟧{ useState } from 'react'\n\nconst s = «React.memo(f)»\n",
        "const s = «z.string()»\n",
        "const { total, a: [add] } = x\nconst n = «total(add)»\n",
        "function f<Item>(Cart) { let a: «Item = Cart» }\n",
        "const n = «x?.total({ Cart: `Item` }) /* add() */»\n",
        "const n = «<p>Cart total</p>»\n",
        "import { «Cart»\n",
    ],
    "tools/new.ts": ["⟦import { useState } from 'react'\n\n⟧const s = «useState(new Cart())»\n"],
}
GO_CASES = {
    "cmd/main.go": [
        'package main⟦\n\nimport "fmt"⟧\n\nfunc f() {\n\t«fmt.Println(1)»\n}\n',
        'package main\n\nimport ⟦(\n\t"fmt"\n\t⟧"os"⟦\n)⟧\n\nfunc f() {\n\tfmt.«Println(»\n',
        'package main\n\nimport (\n\t"os"⟦\n\t"strings"⟧\n\n\t"x.org/y"\n)\n\nvar b «strings.Builder»\n',
        'package main\n\nimport (\n\t"os"⟦\n\n\tyml "gopkg.in/yaml.v3"⟧\n)\n\nvar b = «yml.Marshal(1)»\n',
        'package main⟦\n\nimport (\n\t"fmt"\n\n\t"example.com/shop/pay"\n)⟧\n\nvar b = «fmt.Sprint(pay.Charge())»\n',
        'package main⟦\n\nimport "math/rand"⟧\n\nvar n = «rand.Intn(2)»\n',
        "package main\n\nvar n = «rand.Other(key.New(), pay.Missing(), x.fmt.Println)»\n",
        "package main\n\nfunc f() {\n\tstrings, err := g()\n\t«strings.Len()»\n}\n",
        'package main\n\nimport . "os"\n\nvar n = «fmt.Sprint(1)»\n',
        'package main\n\nimport fmt "other"\n\nvar n = «fmt.Sprint(`strings.A`)»\n',
    ],
    "cart/new.go": ["package cart\n\nvar n = «log.Print(1)»\n"],
    "pay/new.go": ['package pay⟦\n\nimport "example.com/shop/pay/internal/key"⟧\n\nvar n = «key.New(pay.Charge)»\n'],
}
RUST_CASES = {
    "core/src/new.rs": [
        "//! Doc.⟦\n\nuse crate::cart::Cart;⟧\n\n/// A function.\nfn f(cart: «Cart») {}\n",
        "⟦use crate::Shop;\n\n⟧fn f(shop: «&Shop») {}\n",
        "use std::io::⟦{⟧Read⟦, Write}⟧;\n\nfn f(w: impl «Write») {}\n",
        "use std::io::{⟦self, ⟧Read};\n\nfn f() { «io::stdin()»; }\n",
        "use std::{env::args, ⟦io::Read, ⟧path::Path};\n\nfn f(r: impl «Read») {}\n",
        "use std::env;⟦\n\nuse serde::Serialize;⟧\n\nuse crate::a::B;\n\n#[derive(«Debug, Serialize»)]\nstruct A;\n",
        "⟦use crate::cart::item::price;\n\n⟧fn f() { let a = vec![«price()»]; }\n",
        "mod tests {⟦\n    use crate::Shop;\n⟧\n    fn f(shop: «Shop») {}\n}\n",
        "⟦use crate::Shop;\n\n⟧fn f(shop: «Shop») {}\nmod tests {\n    use super::*;\n    use crate::Shop;\n}\n",
        "mod tests {\n    use super::*;\n    fn f(shop: «Shop») {}\n}\n",
        "fn f<Cart>(a: «Cart, b: Pipe, c: other::Shop, d: Vec<u8>») {}\n",
        "pin_project! { struct Cart {} }\nfn f(cart: «Cart») {}\n",
        "enum Kind { «Cart(u8),» }\n",
        'fn f() { let price = g; «price("Cart")» }\n',
    ],
    "core/src/cart/new.rs": ["⟦use super::Cart;\n\n⟧fn f(cart: «Cart») {}\n"],
    "app/src/new.rs": [
        "⟦use shop_core::{Shop, Till};\n\n⟧fn f(«a: Shop, b: Till») {}\n",
        "fn f(a: impl «Serialize») {}\n",
    ],
}
JAVA_CASES = {
    "src/main/java/shop/ui/Page.java": [
        "package shop.ui;⟦\n\nimport shop.Cart;⟧\n\nclass Page { «Cart cart;» }\n",
        "package shop.ui;⟦\n\nimport shop.pay.Card;⟧\n\nclass Page { void f() { «Card.of(» \n",
        "package shop.ui;\n\nimport java.io.File;⟦\nimport java.util.List;⟧\nimport java.util.Set;\n\n"
        "class Page { «List<String> a;» }\n",
        "package shop.ui;\n\nimport java.util.*;\n\nclass Page { «List<Cart> a;» }\n",
        "package shop.ui;\n\nclass Page<List> { «List a; java.util.Map b; /* Cart */» }\n",
        "package shop.ui;\n\nimport shop.Cart;\n\nclass Page extends Cart { «Line line;» }\n",
        "package shop.ui;\n\nclass Page { void f() { «assertTrue(x);» } }\n",
    ],
    "src/test/java/shop/NewTest.java": [
        "package shop;\n\nimport java.io.File;⟦\n\nimport static org.junit.Assert.assertTrue;⟧\n\n"
        "class NewTest { void f() { «assertTrue(new Cart().ok);» } }\n",
        "package shop;\n\nclass NewTest { void assertTrue() { «assertTrue();» } }\n",
    ],
}


@pytest.mark.parametrize(
    ("index", "path", "text"),
    [
        *cases(PYTHON, PYTHON_CASES),
        *cases(TYPESCRIPT, TYPESCRIPT_CASES),
        *cases(GO, GO_CASES),
        *cases(RUST, RUST_CASES),
        *cases(JAVA, JAVA_CASES),
    ],
)
def test_accepting_adds_these_imports_and_no_others(index, path, text):
    check(index, path, text)
