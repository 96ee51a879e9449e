"""`init` tells credentials from their neighbours, in the schemas of real applications."""

import pytest
import yaml

from rowferry.model.mysql_types import SourceColumn
from rowferry.model.sensitive import sensitivity

TEXT = "VARCHAR(64)"
SCHEMA = {  # the columns that are held back, and those that are not
    "interface_snmp": (
        {"auth_passphrase": TEXT, "snmp_community": TEXT, "community": TEXT, "psk": TEXT},
        {"authprotocol": "INT", "securityname": TEXT},
    ),
    "sessions": ({"sessionid": TEXT}, {"userid": "BIGINT", "status": "INT"}),
    "session": ({"sess_id": "VARBINARY(128)", "sess_data": "BLOB"}, {"sess_lifetime": "INT"}),
    "users": (
        {"passwd": TEXT, "pin": "SMALLINT", "cvv": "SMALLINT", "card_number": "DECIMAL(19)", "otp_code": "INT"},
        {
            "passwd_min_length": "INT",
            "must_change_password": "TINYINT(4)",
            "password_expired": "ENUM('N', 'Y')",
            "password_reset": "CHAR(1)",
            "force_password_change": "VARCHAR(3)",
            "pin_attempts": "INT",
            "require_pin": "INT",
            "token_price": "DECIMAL(9, 2)",
            "community": TEXT,
        },
    ),
}


def test_init_on_columns_such_as_auth_passphrase_and_passwd_min_length(init, mysql):
    for table, (secrets, others) in SCHEMA.items():
        columns = ", ".join(f"{name} {type}" for name, type in (secrets | others).items())
        mysql.run(f"CREATE TABLE {table} (n INT PRIMARY KEY, {columns})")
    tables = yaml.safe_load(init("--no-binlog").read_text())["tables"]
    assert {name: options["exclude"] for name, options in tables.items()} == {
        name: list(secrets) for name, (secrets, _) in SCHEMA.items()
    }


SECRETS = """
hosts.tls_psk hosts.ipmi_password items.privatekey interface_snmp.privpassphrase config.ldap_bind_password
devices.community devices.authpass devices.cryptopass api_tokens.token_hash poller.dbpass nas.secret radcheck.value
mdl_sessions.sid mdl_sessions.sessdata mdl_user_private_key.value mdl_user_password_history.hash mdl_groups.enrolmentkey
wp_users.user_pass wp_users.user_activation_key wp_woocommerce_sessions.session_value sessions.ssid sessions.session
oc_authtoken.private_key oc_twofactor_backupcodes.code oc_storages_credentials.credentials CREDENTIAL.SECRET_DATA
CLIENT.REGISTRATION_TOKEN SPRING_SESSION.SESSION_ID django_session.session_key oauth_auth_codes.id ci_sessions.id
cryptokeys.content subscriber.ha1 panel_domains.dkim_privkey panel_loginlinks.hash vpn.preSharedKey hooks.webhook_url
users.mfa_seed users.two_factor_recovery_codes users.smtpPwd users.SNMPCommunity users.enable_password jobs.dsn
"""
OTHERS = """
forums.community hosts.community_name events.session_id flights.passenger rules.bypass maps.compass staff.secretary
users.public_key postmeta.meta_key payments.idempotency_key files.hash products.code users.cookie_consent
items.authtype usage.tokenizer sessions.user_agent tokens.name rocks.basalt orders.shipping countries.key_figures
"""


@pytest.mark.parametrize(("names", "is_secret"), [(SECRETS, True), (OTHERS, False)], ids=["secrets", "others"])
def test_text_columns_of_real_applications(names, is_secret):
    def guess(table, column):
        return sensitivity(SourceColumn(column, "varchar", length=255, charset="utf8mb4"), table) == "secret"

    assert [name for name in names.split() if guess(*name.split(".")) != is_secret] == []
