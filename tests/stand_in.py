"""A stand-in for Tinker on loopback. It speaks the real SDK's protocol, and trains a real model with stock PEFT.

It refuses what the SDK's own documentation rules out, and keeps what it was sent.
"""

import copy
import json
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import torch
import transformers
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save
from tinker.proto import tinker_public_pb2 as proto

KEY = "tml-made-up"
LAYERS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
MIN_KEEP_SECONDS = 3600
MAX_KEEP_SECONDS = 10 * 366 * 86_400
MAX_SAMPLED_TOKENS = 24


class Refusal(Exception):
    pass


def require(condition, reason):
    if not condition:
        raise Refusal(reason)


@dataclass(frozen=True)
class SentExample:
    ids: list[int]
    targets: list[int]
    weights: list[float]


class StandIn:
    def __init__(self, folder, name="tiny/base"):
        self.folder = folder
        self.name = name
        self.port = 0
        self.calls = Counter()
        self.tokens = Counter()
        self.context = 512
        self.examples = {"training": [], "forward": []}
        self.stored = {}
        self.files = {}
        self.endings = []
        self.statuses = defaultdict(list)
        """The statuses that the next requests get, by route."""
        self.failing_update = None
        """The optimiser step, counted over all sessions, whose job fails."""
        self.start()

    def start(self):
        """Saved weights outlive a restart. Nothing else does."""
        self.models = {}
        self.results = {}
        self.lock = threading.Lock()
        self.waiting = defaultdict(dict)
        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), type("Handler", (_Handler,), {"owner": self}))
        self.port = self.server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, path, body):
        route = path.removeprefix("/api/v1/")
        self.calls[route] += 1
        if self.statuses[route]:
            return self.statuses[route].pop(0), {"detail": "not now"}
        if route == "forward_backward":
            request = proto.ForwardBackwardRequest.FromString(body)
            return 200, self._queue(request.model_id, request.seq_id, lambda model: self._forward(model, request))
        payload = json.loads(body or "{}")
        if route in ("optim_step", "save_weights", "save_weights_for_sampler", "save_weights_external"):
            job = getattr(self, f"_{route}")
            return 200, self._queue(payload["model_id"], payload["seq_id"], lambda model: job(model, payload))
        if route.endswith("/external_weights_urls"):
            links = {name: f"{self.url}/files/{name}" for name in self.files}
            return 200, {"urls": links, "expires": "2099-01-01T00:00:00Z"}
        if route.startswith("samplers/"):
            return 200, {"sampler_id": route.removeprefix("samplers/"), "base_model": self.name}
        if route.endswith("/finish"):
            self.endings.append(payload["reason"]["type"])
            return 200, {}
        try:
            return self._at_once(route, payload)
        except Refusal as refusal:
            return 400, {"detail": str(refusal)}

    def _at_once(self, route, payload):
        match route:
            case "client/config" | "session_heartbeat":
                return 200, {}
            case "get_server_capabilities":
                own = {"model_name": self.name, "max_context_length": self.context, "trainable": True}
                return 200, {"supported_models": [own, {"model_name": "tiny/retired", "trainable": False}]}
            case "create_session":
                return 200, {"session_id": f"session-{self.calls[route]}"}
            case "create_model" | "load_weights":
                name = f"{payload['session_id']}:train:{payload['model_seq_id']}"
                self.models[name] = self._load(payload) if "path" in payload else self._new(payload)
                self.models[name] |= {"id": name, "next": 1}
                return 200, self._done({"model_id": name})
            case "get_info":
                return 200, {"model_id": payload["model_id"], "model_data": {"model_name": self.name}}
            case "create_sampling_session":
                path = payload.get("model_path")
                stored = self._saved(path, "sampler_weights") if path else {"module": self._base(payload["base_model"])}
                name = f"sampler-{self.calls[route]}"
                self.models[name] = stored
                return 200, {"sampling_session_id": name}
            case "asample":
                result = self._sample(self.models[payload["sampling_session_id"]]["module"], payload)
                return 200, self._done(result) | {"sample_sequence_ids": ["only"]}
            case "retrieve_future":
                return 200, self.results.get(payload["request_id"], {"type": "try_again"})
        return 404, {"detail": route}

    def _done(self, result):
        name = f"job-{len(self.results)}"
        self.results[name] = result
        return {"request_id": name}

    def _queue(self, name, number, job):
        """A model's jobs run in the order of their numbers, whatever order they arrive in."""
        model = self.models[name]
        waiting = self.waiting[name]
        waiting[number] = job
        while model["next"] in waiting:
            try:
                result = waiting.pop(model["next"])(model)
            except Refusal as refusal:
                result = {"error": str(refusal), "category": "user"}
            self.results[f"{name}/{model['next']}"] = result
            model["next"] += 1
        return {"request_id": f"{name}/{number}"}

    def _saved(self, path, kind):
        require(path in self.stored and f"/{kind}/" in path, f"there are no {kind} at {path}")
        return self.stored[path]

    def _load(self, payload):
        model = copy.deepcopy(self._saved(payload["path"], "weights"))
        if not payload["optimizer"]:
            model["optimizer"].state.clear()
        return model

    def _base(self, name):
        require(name == self.name, f"{name} is not served")
        return transformers.AutoModelForCausalLM.from_pretrained(self.folder)

    def _new(self, payload):
        lora = payload["lora_config"]
        base = self._base(payload["base_model"])
        base.lm_head.weight = torch.nn.Parameter(base.lm_head.weight.clone())
        torch.manual_seed(lora["seed"])
        targets = [*LAYERS, "lm_head"] if lora["train_unembed"] else LAYERS
        module = get_peft_model(base, LoraConfig(r=lora["rank"], lora_alpha=32, target_modules=targets))
        trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
        return {"module": module, "optimizer": torch.optim.AdamW(trained), "rank": lora["rank"]}

    def _forward(self, model, request):
        require(request.loss_fn == "cross_entropy" and request.data, "no data, or another loss than cross_entropy")
        kind = "forward" if request.forward_only else "training"
        rows = []
        for datum in request.data:
            ids = np.frombuffer(datum.model_input[0].encoded_text.tokens, np.int32)
            targets = torch.tensor(np.frombuffer(datum.loss_fn_inputs["target_tokens"].dense, np.int64))
            weights = torch.tensor(np.frombuffer(datum.loss_fn_inputs["weights"].dense, np.float32))
            require(len(ids) == len(targets) == len(weights), "each token needs one target and one weight")
            self._check_tokens(model["module"], ids)
            self._check_tokens(model["module"], targets)
            self.examples[kind].append(SentExample(ids.tolist(), targets.tolist(), weights.tolist()))
            logits = model["module"](torch.tensor(ids)[None].long()).logits[0]
            chosen = logits.log_softmax(-1)[range(len(ids)), targets]
            if not request.forward_only:
                (-chosen @ weights).backward()
            self.tokens[kind] += len(ids)
            rows.append(chosen.detach().numpy())
        offsets = np.cumsum([0, *(row.nbytes for row in rows)])
        data = proto.BatchedTensor(
            data=np.concatenate(rows).tobytes(), offsets=offsets.tobytes(), dtype=proto.DTYPE_FLOAT32
        )
        return proto.ForwardBackwardOutput(
            loss_fn_outputs=[proto.ArrayRecord(fields={"logprobs": data}, num_datums=len(rows))]
        )

    def _check_tokens(self, module, ids, room=0):
        require(0 < len(ids) <= self.context - room, f"{len(ids)} + {room} tokens in a context of {self.context}")
        require(min(ids) >= 0 and max(ids) < module.config.vocab_size, "a token is not in the vocabulary")

    def _optim_step(self, model, payload):
        self.calls["updates"] += 1
        if self.calls["updates"] == self.failing_update:
            return {"error": "a worker was lost", "category": "server"}
        adam = payload["adam_params"]
        [group] = model["optimizer"].param_groups
        group |= {"lr": adam["learning_rate"], "betas": (adam["beta1"], adam["beta2"])}
        group |= {"eps": adam["eps"], "weight_decay": adam["weight_decay"]}
        torch.nn.utils.clip_grad_norm_(group["params"], adam["grad_clip_norm"] or float("inf"))
        model["optimizer"].step()
        model["optimizer"].zero_grad()
        return {}

    def _save_weights(self, model, payload, kind="weights"):
        path = f"tinker://{model['id']}/{kind}/{payload['path']}"
        seconds = payload.get("ttl_seconds")
        require(seconds is None or MIN_KEEP_SECONDS <= seconds <= MAX_KEEP_SECONDS, "ttl_seconds is 1 hour to 10 years")
        require(payload.get("overwrite") or path not in self.stored, f"{path} exists already")
        self.stored[path] = copy.deepcopy(model) | {"ttl_seconds": seconds}
        return {"path": path}

    def _save_weights_for_sampler(self, model, payload):
        return self._save_weights(model, payload, "sampler_weights")

    def _save_weights_external(self, model, payload):
        weights = get_peft_model_state_dict(model["module"], save_embedding_layers=False)
        named = {
            key.replace("lm_head", "model.unembed_tokens"): tensor for key, tensor in weights.items() if "lora_" in key
        }
        config = {"peft_type": "LORA", "r": model["rank"], "lora_alpha": 32, "target_modules": "all-linear"}
        self.files = {"adapter_model.safetensors": save(named), "adapter_config.json": json.dumps(config).encode()}
        return self._save_weights(model, payload, "external_weights")

    @torch.no_grad()
    def _sample(self, module, payload):
        ids = payload["prompt"]["chunks"][0]["tokens"]
        params = payload["sampling_params"]
        stops = params.get("stop") or ()
        self._check_tokens(module, ids, params["max_tokens"])
        temperature = params.get("temperature", 1)
        scored = module(torch.tensor([ids])).logits[0, :-1].log_softmax(-1)[range(len(ids) - 1), ids[1:]]
        written = []
        for _ in range(min(MAX_SAMPLED_TOKENS, params["max_tokens"])):
            logits = module(torch.tensor([ids + written])).logits[0, -1]
            written.append(int((logits / temperature).softmax(-1).multinomial(1) if temperature else logits.argmax()))
            if written[-1] in stops:
                break
        self.tokens["sampling"] += len(ids) + len(written)
        reason = proto.STOP_REASON_STOP if written[-1] in stops else proto.STOP_REASON_LENGTH
        sequence = proto.SampledSequence(stop_reason=reason, tokens=np.array(written, np.int32).tobytes())
        return proto.SampleResponse(sequences=[sequence], prompt_logprobs=np.float32([np.nan, *scored]).tobytes())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        status, reply = self._answer(body)
        kind = "application/json"
        if isinstance(reply, dict):
            reply = json.dumps(reply).encode()
        elif not isinstance(reply, bytes):
            reply = reply.SerializeToString()
            kind = "application/x-protobuf"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST

    def _answer(self, body):
        if self.path.startswith("/files/"):
            return 200, self.owner.files[self.path.removeprefix("/files/")]
        if self.headers.get("X-API-Key") != KEY:
            return 401, {"detail": "no such key"}
        with self.owner.lock:
            return self.owner.answer(self.path, body)

    def log_message(self, *arguments):
        pass
