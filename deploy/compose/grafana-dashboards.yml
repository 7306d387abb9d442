apiVersion: 1
providers:
  - name: freeboard
    folder: freeboard
    type: file
    options: {path: /etc/freeboard/dashboards}
