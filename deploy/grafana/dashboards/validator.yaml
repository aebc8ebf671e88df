# Written by `validator export grafana`.
apiVersion: 1
providers:
  - name: validator
    folder: Validator
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards/validator
