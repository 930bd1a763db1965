"""One large file over a connection that may break."""

import hashlib
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3.exceptions import MaxRetryError
from urllib3.util import Retry

RETRY = Retry(total=5, backoff_factor=0.5, status_forcelist=(408, 429, 500, 502, 503, 504))
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**16


def fetch(url: str, part: Path, size: int, md5: str) -> None:
    """Completes `part`, going on from what it holds. Every failure is an `OSError`."""
    # What an earlier start left may be spoilt, which is worth a second try from the first byte.
    for _ in range(2 if part.exists() else 1):
        _complete(url, part, size)
        with part.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        if digest.hexdigest() == md5:
            return
        part.unlink()
    raise OSError("its checksum is wrong, so it was thrown away")


def _complete(url: str, part: Path, size: int) -> None:
    """The session retries a request until it is answered; this loop, an answer that breaks off."""
    part.touch()
    retry, furthest = RETRY, part.stat().st_size
    with requests.Session() as session, tqdm(total=size, unit="B", unit_scale=True) as bar:
        session.mount("https://", adapter := HTTPAdapter(max_retries=RETRY))
        session.mount("http://", adapter)
        while (start := part.stat().st_size) < size:
            with _ask(session, url, start) as answer:
                try:
                    _append(answer, part, size, bar)
                    return
                except requests.RequestException as error:
                    if (reached := part.stat().st_size) > furthest:
                        retry, furthest = RETRY, reached  # only failures in a row count
                    try:
                        retry = retry.increment()
                    except MaxRetryError:
                        raise error from None
            retry.sleep()


def _ask(session: requests.Session, url: str, start: int) -> requests.Response:
    # A range counts the bytes as sent, so they must not be compressed on the way.
    headers = {"User-Agent": "lesionforge", "Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    answer = session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    if start and answer.status_code == requests.codes.range_not_satisfiable:
        answer.close()
        return _ask(session, url, 0)
    answer.raise_for_status()
    return answer


def _append(answer: requests.Response, part: Path, size: int, bar: tqdm) -> None:
    # A server that knows no ranges sends the whole file again.
    resumes = answer.status_code == requests.codes.partial_content
    with part.open("ab" if resumes else "wb") as file:
        bar.n = bar.initial = bar.last_print_n = file.tell()
        for chunk in answer.iter_content(_CHUNK_BYTES):
            bar.update(file.write(chunk))
            if file.tell() > size:
                return  # it is another file, as its checksum will show
        if file.tell() < size and "Content-Length" not in answer.headers:
            raise requests.ConnectionError("the connection ended before the file did")
