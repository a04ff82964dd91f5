"""Refuses settings of the controller that contradict each other, or would have no effect."""

from regate.fronts.errors import StartError
from regate.server.settings.fields import settings_of
from regate.server.settings.groups import ControllerSettings, Settings


def check_controller(settings: Settings) -> None:
    """Raises `StartError`."""
    changed = [
        name
        for name, setting in settings_of(ControllerSettings).items()
        if getattr(settings, name) != setting.value_of(setting.default)
    ]
    starts = ("webhook_", "judge_", "export_vap", "vap_")
    of_webhooks = [name for name in changed if name.startswith(starts)]
    if not settings.controller:
        _refuse(changed, "needs --controller")
        return
    if not settings.kubeconfig:
        raise StartError("--controller needs --kubeconfig: a file or, in a pod, in-cluster")
    if not settings.follows_changes:
        flag = "--frozen" if settings.is_frozen else "--no-reload"
        raise StartError(f"{flag} refuses --controller, whose policy changes with the cluster")
    if settings.observe_only:
        writing = [*of_webhooks, *(name for name in changed if name == "leader_lease")]
        _refuse(writing, "writes to the cluster, which --observe-only forbids")
    if not (settings.webhook_service or settings.webhook_url):
        _refuse(of_webhooks, "needs --webhook-service or --webhook-url")
    elif not (settings.webhook_secret or settings.tls_cert):
        raise StartError("webhooks need TLS: pass --webhook-secret, or --tls-cert and --tls-key")
    if settings.webhook_secret:
        own = [
            name for name in ("tls_cert", "tls_key", "webhook_ca_cert") if getattr(settings, name)
        ]
        _refuse(own, "cannot be used with --webhook-secret, which holds the certificate")
    elif "webhook_rotation" in changed:
        raise StartError("--webhook-rotation needs --webhook-secret")


def _refuse(names: list[str], complaint: str) -> None:
    if names:
        raise StartError(f"--{names[0].replace('_', '-')} {complaint}")
