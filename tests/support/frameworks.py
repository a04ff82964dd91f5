"""FastAPI and Django applications, called in this process."""

import asyncio

import django
import httpx
from django.conf import settings


def configure_django():
    if not settings.configured:
        settings.configure(SECRET_KEY="for tests", USE_TZ=True)
        django.setup()


def ask_asgi(app, urls):
    async def ask():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as http:
            return [await http.get(url) for url in urls]

    return asyncio.run(ask())
