"""The calls that tell of the broker itself, and of who is asking."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from seshat.filters.scan import SCANNER

from ..access.grants import Grants
from ..common.version import VERSION
from .arguments import Arguments

if TYPE_CHECKING:
    from ..node import Node


async def stats(node: Node, grants: Grants, arguments: Arguments) -> object:
    grants.require_admin()
    router, report, dialler = node.router, node.report(), node.dialler
    return {
        "name": node.name,
        "version": VERSION,
        "scanner": SCANNER,
        "connections": report.connections,
        "subscriptions": report.subscriptions,
        **asdict(router.counters),
        "position": router.position,
        "sources": report.sources,
        "children": report.children,
        "parent": dialler
        and {
            "address": str(dialler.address),
            "connected": router.reach.connected,
            "queries": len(dialler.uplink.interests),
        },
        "log": node.root and node.root.log.report(),
    }


async def tree(node: Node, grants: Grants, arguments: Arguments) -> object:
    grants.require_admin()
    return node.report()


async def whoami(node: Node, grants: Grants, arguments: Arguments) -> object:
    return {
        "broker": node.name,
        "version": VERSION,
        "user": grants.user,
        "publish": grants.publish,
        "subscribe": grants.subscribe,
        "admin": grants.admin,
    }
