"""The least that a FastAPI endpoint can do."""

from fastapi import FastAPI

app = FastAPI()


@app.post("/")
async def nothing() -> dict[str, str]:
    return {}
