"""A model behind an OpenAI-compatible endpoint. Pictures go to the address that the user named, and nowhere else."""

import base64
import io
import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import openai
from PIL import Image

from pegasus.errors import EndpointError, UsageError
from pegasus.vlm.interface import Part

KEY_VARIABLE = "PEGASUS_API_KEY"  # not OpenAI's own, which must not be sent to other people's servers
RETRIES, TIMEOUT_S = 3, 120.0
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class EndpointVlm:
    """`url` is the API's root, such as http://localhost:8000/v1.

    Rate limits, timeouts and server errors are retried.
    """

    def __init__(self, url: str, name: str, timeout_s: float = TIMEOUT_S) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username or address.query:
            raise UsageError(
                f"an endpoint is a plain URL such as http://localhost:8000/v1; its key goes in {KEY_VARIABLE}"
            )
        self.name, self._url, self._key = name, url, os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{KEY_VARIABLE} has characters that no key has")
        client = openai.DefaultHttpxClient(follow_redirects=False, trust_env=address.hostname not in LOOPBACK)
        self._client = openai.OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=timeout_s, http_client=client
        )

    def generate(self, parts: Sequence[Part], max_tokens: int) -> str:
        message: Any = {"role": "user", "content": list(map(_content, parts))}
        try:
            reply = self._client.chat.completions.create(
                model=self.name, messages=[message], max_tokens=max_tokens, temperature=0
            )
            return (reply.choices[0].message.content or "").strip()
        except openai.APITimeoutError:
            cause = f"no reply in time, {RETRIES + 1} times over"
        except openai.APIConnectionError:
            cause = "it cannot be reached"
        except openai.APIStatusError as error:
            advice = {401: f"; check {KEY_VARIABLE}", 429: f"; still rate-limited after {RETRIES} retries"}
            said = error.response.text.replace(self._key, "[key]") if self._key else error.response.text
            cause = (
                f"it answered {error.status_code}: {' '.join(said.split())[:200]}{advice.get(error.status_code, '')}"
            )
        except openai.OpenAIError, AttributeError, IndexError, TypeError, ValueError:
            cause = "its reply is not a chat completion"
        # Raised out here, the error carries no request, and so no key.
        raise EndpointError(f"{self._url}: {cause}")


def _content(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    file = io.BytesIO()
    Image.fromarray(part).save(file, "JPEG", quality=90)
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"},
    }
