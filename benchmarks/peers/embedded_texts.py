"""Record in OUTPUT/embedded.jsonl the texts that a peer gives its model, so they can be counted."""

import json


def record(model_class, method_name, output):
    method, log = getattr(model_class, method_name), output / "embedded.jsonl"
    log.write_text("")

    def recording(model, texts, *arguments, **options):
        with log.open("a") as file:
            file.writelines(json.dumps(text) + "\n" for text in texts)
        return method(model, texts, *arguments, **options)

    setattr(model_class, method_name, recording)


def record_sentence_transformers(output):
    from sentence_transformers import SentenceTransformer

    record(SentenceTransformer, "encode", output)
